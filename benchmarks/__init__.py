"""`make bench`: our speed beside baselines. All parts but `scale` and `startup` need only torch and NumPy."""
