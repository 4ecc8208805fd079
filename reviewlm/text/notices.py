"""Text that the shop wrote: a placeholder where a review is missing, and notices before or after one.

The usual kinds are known by their wording. Others are learnt from a file, in which they stand word for word many times.
"""

from collections import Counter
from collections.abc import Collection, Iterable

import regex

LONGEST = 200  # characters in a notice or a placeholder
OFTEN = {"notice": (10, 0.005), "placeholder": (20, 0.02)}  # the least number, and share, of a file's texts


def _any(words: str) -> str:
    """One of these, in which _ is a space."""
    return "(?:" + "|".join(words.split()).replace("_", r"\s+") + ")"


_REVIEW = _any("reviews? comments? feedback text content description message remarks?")
_WRITER = r"(?:(?:the|this)\s+)?" + _any("user customer guest reviewer buyer author shopper rater")
_GIVEN = _any("available provided given left entered submitted written added supplied found yet")
_PLACEHOLDER = regex.compile(
    rf"""[\W_]*+(?:
      no\s+(?:negative|positive)                                                    # Booking.com's
    | (?!no\s+(?:content|description|message|feedback)\W*\Z)                        # which may be a complaint
      (?:there\s+(?:is|are|was|were)\s+)?no\s+(?:(?:written|additional|further)\s+)?{_REVIEW}(?:\s+{_REVIEW})?
      (?:\s+(?:is|was|were|has\s+been))?(?:\s+{_GIVEN})?
      (?:\s+(?:for|by|with)\s+(?:th(?:is|e)\s+)?(?:review(?:er)?|rating|product|item|order|user|customer|guest|buyer))?
    | {_WRITER}\s+(?:did\s*n[o'’]t|has\s*n[o'’]t|chose\s+not\s+to|left\s+no|wrote\s+no|(?:has\s+)?only\s+(?:left|gave)
      |(?:left|gave)\s+(?:only|just)|(?:left|gave)(?=\s+a\s+(?:star\s+)?rating))\b[\w\s,]{{0,40}}\b(?:{_REVIEW}|rating)
    | (?:th(?:is|e)\s+)?(?!content|message|description){_REVIEW}(?:\s+{_REVIEW})?\s+(?:(?:is|was|has\s+been)\s+)?
      (?:removed|deleted|hidden|withheld|unavailable|not\s+{_GIVEN}|awaiting\s+moderation|has\s+no\s+{_REVIEW})
      (?:\s+(?:by|because|for)\s[\w\s'’]{{1,60}})?
    | (?:star\s+)?rating\s+(?:only|without\s+(?:a\s+)?{_REVIEW}) | not\s+(?:provided|specified)
    | automat(?:ic|ed)\s+(?:positive\s+)?{_REVIEW} | (?<=[\[<(])(?:deleted|removed|blank|empty)
    | (?:kein(?:e|en)?|ohne)\s+(?:kommentare?|angaben?|text|bewertungstext)(?:\s+vorhanden)?
    | (?:aucun|pas\s+de|sans)\s+commentaires? | (?:sin|sem)\s+coment[aá]rios? | nessun\s+commento
    | geen\s+(?:commentaar|opmerkingen) | brak\s+komentarza | без\s+комментари(?:я|ев)
    | 此用户(?:没有|未)填写评[价论](?:内容)? | 评价方未及时做出评价\W*系统默认好评
    )[\W_]*+""",
    regex.IGNORECASE | regex.VERBOSE,
)
_REST = r"[^.!?\[\]()\n]{0,120}+"
_SITE = r"[\w&'’ -]{1,40}+(?:\.(?:com?|net|org|uk|de|ca|au)\b)*+"
_STATEMENT = regex.compile(  # a notice, whether or not it has brackets
    rf"""(?:
      (?:this\s+)?review(?:er)?\s+(?:(?:was|is|has\s+been)\s+)?
      (?:collected\s+(?:by|in|as|through|via)|(?:submitted|written|provided)\s+as\s+(?:part|an?\s+\w+\s+entry)
        |incentivi[sz]ed|(?:automatically|machine)[\s-]translated|translated\s+(?:from|by|automatically))
      {_REST}(?:\.com\b)?
    | (?:this|the)\s+(?:reviewer|customer)\s+(?:received|was\s+(?:given|offered))\s+(?:an?\s+|this\s+)?
      (?:free|incentive|sample|discount|compensation|promo|product\s+(?:for\s+)?free)(?!\s+replacement){_REST}
    | (?:review\s+)?originally\s+posted\s+(?:on|at)\s+[\w-]++(?:\.(?:com?|net|org|uk|de|ca|au)\b)++
    | automatically\s+translated(?:\s+(?:from|by)\s+\w+)?
    | translated\s+(?:from\s+\w+\s+)?by\s+(?:google|amazon|deepl|microsoft)
    | the\s+media\s+could\s+not\s+be\s+loaded | your\s+browser\s+does\s+not\s+support\s+html5\s+video
    | this\s+review\s+(?:may\s+contain\s+spoilers|has\s+been\s+hidden\s+because\s+it\s+contains\s+spoilers)
    | (?:one|[\d,]+)\s+(?:person|people)\s+found\s+this\s+(?:review\s+)?helpful | was\s+this\s+review\s+helpful
    )[.!?]?""",
    regex.IGNORECASE | regex.VERBOSE,
)
# A badge or a button. A customer may use the same words, so it has to be set off from the review.
_LABEL = _any(
    "verified_(?:purchase|buyer|review) (?:trip|not)_verified (?:incentivi[sz]ed|sponsored|early_access)_review "
    r"product_received_for_free received_(?:a_)?free_product vine_customer_review_of_free_product report_abuse "
    "(?:read|show|see)_(?:more|less|original|translation) translate_review(?:_to_english)?"
)
_WHOLE_LABEL = regex.compile(
    rf"(?i)\W*{_LABEL}(?:(?<!more|less)\W*|[^\w.!?]*)|\W*originally posted (?:on|at) {_SITE}\W*"
)
_BRACKETED = rf"\[[^\[\]]{{3,{LONGEST}}}\]|\([^()]{{3,{LONGEST}}}\)|\*{{1,3}}[^*]{{3,{LONGEST}}}\*{{1,3}}"
_INSIDE = rf"(?:[^.!?|\n]|\.(?=com?\b|uk\b)){{3,{LONGEST}}}"
# The first and the last piece of a text: what is in brackets, a sentence, or a line.
_FIRST = regex.compile(
    rf"(?:\s|<br ?/?>)*+(?<piece>{_BRACKETED}|{_INSIDE}+(?:[.!?]++|(?=[|\n]|\Z)))(?:[\s|:]|<br ?/?>)*+"
)
_LAST = regex.compile(
    rf"(?r)(?:\s|<br ?/?>)*+(?:(?<piece>{_BRACKETED})|(?<=[.!?\n])(?<piece>{_INSIDE}+[.!?]?+)|(?<piece>READ MORE))\s*+"
)
_TRANSLATED = regex.compile(r"(?i)\((?:translat|übersetz|tradu[cizt]|vertaald)\w* (?:\w+ )Google\)")
_ORIGINAL = regex.compile(r"(?i)\((?:(?:texto? )?original[e]?|origineel|avis d['’]origine|texte d['’]origine)\)")
# What is learnt must be in brackets or speak of reviews, and not as "I": many customers do have the same complaint.
_OF_REVIEWS = regex.compile(
    r"(?i)\b(?:review|comment\b|comments\b|feedback|rating|promotion|sweepstake|incentiv|sponsored|translated"
    r"|verified\s+(?:purchase|buyer|customer|guest|stay)|bewertung|rezension|kommentar|avis\b|commentaire|reseña|opini[oó]n|coment[aá]rio|valoraci|avalia[cç]"
    r"|recensi|commento|beoordeling|opini[ai]|komentarz|отзыв|комментари)|评[价论]|レビュー|리뷰"
)
_PERSONAL = regex.compile(
    r"(?i)\b(?:i|my|me|ich|mein\w*|je|mon|mi|good|great|love|bad|don['’]?t|believe|would|zero|fake|never|avoid)\b"
)


def own_words(text: str, learnt: Collection[str] = ()) -> str:
    """The text without the shop's notices, or "" for a placeholder. Of a translated review, the translation."""
    if "oogle)" in text and (mark := _TRANSLATED.search(text)):
        text = _ORIGINAL.split(text[mark.end() :], 1)[0].strip() or text[: mark.start()].strip()
    for _ in range(4):  # a shop may add several
        if (first := _FIRST.match(text)) and _is_notice(first["piece"].strip(), learnt):
            text = text[first.end() :]
        elif (last := _LAST.match(text)) and _is_notice(last["piece"].strip(), learnt):
            text = text[: last.start()].rstrip()
        else:
            break
    is_known = len(text) <= LONGEST and _PLACEHOLDER.fullmatch(text) and not _PERSONAL.search(text)
    return "" if is_known or text.strip() in learnt else text


def candidates(texts: Iterable[str]) -> Counter[tuple[str, str]]:
    """How many of the texts each possible placeholder is, and on how many distinct ones each possible notice stands."""
    found = Counter[tuple[str, str]]()
    for text, n in Counter(map(str.strip, texts)).items():
        if len(text) <= LONGEST and _may_be_the_shops(text):
            found["placeholder", text] += n
        pieces = {edge["piece"].strip() for edge in (_FIRST.match(text), _LAST.match(text)) if edge}
        found.update(("notice", piece) for piece in pieces - {text} if _may_be_the_shops(piece))
    return found


def learn(found: Counter[tuple[str, str]], texts: int) -> frozenset[str]:
    """Those of the `candidates` that are too frequent among so many texts to be the customers' own."""
    return frozenset(text for (kind, text), n in found.items() if n >= max(OFTEN[kind][0], OFTEN[kind][1] * texts))


def _may_be_the_shops(piece: str) -> bool:
    is_wordy = piece.count(" ") >= 2 or (len(piece) > 7 and " " not in piece and not piece.isascii())
    is_set_off = piece[:1] + piece[-1:] == "[]" or (is_wordy and piece[:1] + piece[-1:] in ("()", "**"))
    return bool(is_set_off or (is_wordy and _OF_REVIEWS.search(piece))) and not _PERSONAL.search(piece)


def _is_notice(piece: str, learnt: Collection[str]) -> bool:
    if piece in learnt or (len(piece) < 70 and _WHOLE_LABEL.fullmatch(piece)):
        return True
    return bool(_STATEMENT.fullmatch(piece.strip("[]()* "))) and not _PERSONAL.search(piece)
