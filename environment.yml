# conda env create -f environment.yml && conda activate reviewlm
name: reviewlm
channels:
  - conda-forge
dependencies:
  - python=3.12
  - make
  - pip
  # The numerical libraries, so that they share one BLAS and one OpenMP.
  - gensim>=4.4
  - matplotlib-base>=3.9
  - numpy>=2.0
  - pandas>=2.2
  - pyarrow>=17
  - pytorch>=2.6
  - scikit-learn>=1.6
  - scipy>=1.15
  # The project, and the rest of what pyproject.toml lists.
  - pip:
      - --editable .[lab,dev]
