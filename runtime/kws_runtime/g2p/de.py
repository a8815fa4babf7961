"""German. Rules first cut a word at its prefixes, suffixes and common parts, which decide stress and vowel length."""
# ruff: noqa: RUF001

from kws_runtime.g2p.rules import Numerals, Pronouncer, Reader, Rules

__all__ = ["NAME", "pronounce_word", "read_tokens"]

NAME = "German"

_NUMERALS = Numerals(
    cardinals="""null, eins, zwei, drei, vier, fünf, sechs, sieben, acht, neun, zehn, elf, zwölf, dreizehn, vierzehn,
        fünfzehn, sechzehn, siebzehn, achtzehn, neunzehn, [>und]zwanzig, 30:[>und]dreißig, 40:[>und]vierzig,
        50:[>und]fünfzig, 60:[>und]sechzig, 70:[>und]siebzig, 80:[>und]achtzig, 90:[>und]neunzig, 100:< hundert[ >],
        1_000:< tausend[ >], 1_000_000:eine million[ >], 2_000_000:< millionen[ >], 1_000_000_000:eine milliarde[ >],
        2_000_000_000:< milliarden[ >]""",
    joins={"eins(?= milli)": "eine", "eins(?=und| hundert| tausend)": "ein"},
    variants=[{"^ein (?=hundert|tausend)": ""}, {"^eins$": "ein"}, {"^eins$": "eine"}, {"^zwei$": "zwo"}],
    hundred="hundert",
    ordinals="erste zweite dritte vierte fünfte sechste siebte achte neunte zehnte",
    ordinal_endings={".": [{}, {"e$": "en"}, {"e$": "er"}, {"e$": "es"}]},
    comma="komma",
    point="punkt",
    times=["{hour} uhr {minute}", "{hour} {minute}"],
    hour_forms={"eins$": "ein"},
    whole_hours=["{hour} uhr"],
)

_RULES = Rules(
    """
    # "=" parts what is stressed like two words, "+" follows an unstressed prefix, and "~" starts a suffix.
    ' -> 0; y -> j / ^_V
    H -> =& / V.*(?<!^[bg]e)(?<!^ver)(?<!^er)(?<!^ent)_(e[mnrs]?|[ns])?$
    T -> &= / ^_(?!(e[mnrs]?|[ns]|ig.*|lich.*|ung.*)$).*V

    (da|her|hin|wo|vor|zu|so|um) -> &+ / ^_(?!er$)(P|an|bei|von|her|hin|für|vor|zu|gar|fort|rüber|mit)$
    P -> &= / B_(?!(e[mnrs]?|st|te[mnrs]?|e[lr][nst]|ig.*|ere.?|end.*)$)O?V.

    P -> &= / =_(?!e[mnrs]?$)OV.; (be|ge) -> &+ / B_(?!X)(O|(?=[aäoöü]|ehr|end|erd))V(?!$|(?<=e)[lmnrst]$)
    (ver|zer|er|ent|emp) -> &+ / B_(?!X)O?V(?!$|(?<=e)[mnrs]$); ver -> =&+ / V.*[nsl]_OV..

    (be|ge|ver) -> &+ / [+]_(?!X)OV..; (lich|[hk]eit|schaft|los|bar|sam|haft|nis|lein|ling|tum|voll) -> ~& / W_S

    # Stress: a foreign ending, else the first vowel that is in no unstressed prefix.
    on(en)? -> ˈ& / UVC+i_$; ier(e?[nt]|te[mnrs]?|e|ung(en)?) -> ˈ& / UVC+_$
    ien? -> ˈ& / U(log|nom|ph|erg|eor|rat|tr)_$
    (ät|[ae]n[tz]|ist|ell|iv|al|ur|[ae]kt|at|ett|ik)(e[mnrs]?)? -> ˈ& / UVC+_$
    [aeiou] -> ˈ& / UVC+_C+isch

    V -> ˈ& / ^(C*|[^=]*[+]C*)_[^+=ˈ]*(=|$)

    # Vowels. One is long before a single consonant, and "e" is mostly weak unless it is first in its part.
    [ae][iy]h? -> aɪ / _(?!(?<=h)[aouä]); [ae]i -> aɪ; [eä]u -> oɪ; au -> aʊ; ie -> jə / il|al|ed|ud|in_n?$
    ieh? -> i; i -> j / VC+_ˈ?[aou]; aa -> a; ee -> e; oo -> o; h -> h / V_[aou]|ei; eh -> e / _C|e[nr]?E
    ah -> a; eh -> e / R_; ih -> i; oh -> o; uh -> u; äh -> ɛ; öh -> ø; üh -> y
    e -> ɛ / (^|[=+])[vz]?_(r|nt|mp)[+]; e -> ə / _[+]; e -> e / R_L; e -> ɛ / R_
    e -> e / _Cˈ?V.*ˈ|Cˈ; e -> ɛ / _[^r].*ˈ|(ck|ch|[kfpxz]|tz|lf|lm|ng|nz|mb|ll|mm|nn|ss|tt|rr); er -> ə / _E|C
    e -> ə / [bg]_; e -> e / _[bdg]e[lnr]; e -> ə
    i -> ɪ / W_g|n|sE|kE; i -> ɪ / ~C_; i -> ɪ / (B|[+])(mˈ?|hˈ?)_[nt](E|[+]); i -> i / _L; i -> ɪ
    o -> ɔ / vˈ?_nE; o -> o / _L; o -> ɔ
    u -> ʊ / W_[ms]E; u -> ʊ / (B|[+])z?ˈ?_[mn](E|[+]); u -> u / _L; u -> u / [bstk]ˈ?_ch(?!s); u -> ʊ
    ä -> ɛ; ö -> ø; y -> j / V_ˈ?V; y -> i / _$; [üy] -> y
    # Consonants. One that ends a syllable is voiceless.
    tsch -> ʧ; sch -> ʃ; chs -> ks / [aeou]_; ch -> k / B_[lr]|ˈ?(ar|o); ch -> x / (?<![eä])u|[ao]h?_; ch -> ç; ck -> k
    ph -> f; th -> t; qˈ?u -> kv; ng -> ŋ / _(?!e[^lnrs]); n -> ŋ / _k(?![aäoöü]); tz -> ts; dt -> t
    t -> ts / _iˈ?[oa]|iˈe[ln]; z -> ts; c -> ts / _ˈ?[eiä]; [cq] -> k; ss -> s; ß -> s; x -> ks; w -> v
    s -> ʃ / B|[+]_[pt]; s -> ʃ / Wen|Wer_[pt]r?V.; s -> z / B|[+~]|V|[lmnrh]_ˈ?V @north
    v -> v / V|[lnr]_ˈ?(?!er.|o[lr])V; v -> v / B_ˈ?[aiu](?!e|ter); v -> f; g -> ç / W[^e]i_E|s?te?.?E @north
    bb -> b; dd -> d; gg -> g; b -> p / _D; d -> t / _D; g -> k / _D; r -> ɾ @south; r -> ʁ; [=+~] -> .
    """,
    V="[aeiouäöüy]",
    C="[^aeiouäöüy=+~ˈ]",
    B="^|=",  # the start of a part
    E="[=~]|$",  # its end
    U="^[^=+]*",
    R="ˈ|(^|[=+])[^aeiouäöüy=+~]*",  # before the first vowel of a part, or a stressed one
    W="[aeiouäöüy][^=+]*",  # before a later one
    # What follows a long vowel.
    L="(?:[^aeiouäöüyx=+~]|[bdgpt][lr]|[pt]h)?ˈ?[aeiouäöüy]|[^aeiouäöüyx=+~]?(?:[=+~]|$)|[bg]s?t|ß",
    D="[=~]|$|[^aeiouäöüylrnˈ]",
    O="sch[lmnrw]?|s[pt]r?|pf[lr]?|[bfgkp][lr]|[dt]r|kn|zw|qu|[bdfghjklmnprstvwz]",  # a syllable's onset
    # In turn: what may follow a suffix, stressed prefixes, what only looks prefixed, and first and last parts.
    S="(e[mnrs]?|s|keit|ere?.?|ste.?|se)?(=|$)",
    P="ab|an(?!der|g[es][lt]|ten)|auf|aus(?!se[nr])|bei(?!de|ne)|ein|mit(?!t[ael][gle])|nach(?!t)|vor|weg(?!e)|um|un(?!ter|ser|i|te)|"
    "über|unter|durch|zurück|zusammen|wieder|gegen|hinter|fort|hoch|her(?=[aeuv][bunimso])|zu(?!ck|ng|g$|ge$)",
    X="(?<=ge)(b(en?|t)$|h(en?|s?t)|gen|ster|ner)|(?<=be)(ste.?$|ten?$)|(?<=er)(st(e.?|ens)?$|de$|de[nr]?$|nte)",
    T="wohn|schlaf|bade|küchen|kinder|haupt|haus|land(es)?|bundes|arbeits|lebens|sonnen|wasser|fern|fahr|flug|bahn|"
    "lieblings|abend|morgen|nacht|tages|garten|welt|stadt|schul|spiel|sprach|[a-zäöü]+(ungs|heits|keits|schafts)|"
    "[a-zöü]+und(?=[a-zöüß]+[zß]ig$)",
    H="zimmer|licht(?<!pflicht)|lampe|haus|tür|tag|zeit|stelle|stück|stand|stoff|straße|stadt|spiel|sprache|stein|"
    "geist|geld|meister|mann|werk|weg|welt|wehr|zehn|zeug|zug|land|platz|buch|hof|berg|burg|recht|schrank|sprecher|"
    "fenster|wetter|wecker|meld(?:er|ung)|steck(?:er|dose)|feld|held|fest|test|lehre|leben|wesen|geber|nehmer|stärke",
)

read_tokens = Reader(
    _NUMERALS,
    letter_names="""ah, beh, zeh, deh, eh, eff, geh, hah, ih, jott, kah, ell, emm, enn, oh, peh, kuh, err, ess, teh, uh,
        fau, weh, ix, üpsilon, zett""",
    symbol_names="und, prozent, plus, ätt, gleich, grad, euro, minus",
    short_words="",
    abbreviations="dr=doktor nr=nummer hr=herr str=straße",
).read_tokens

pronounce_word = Pronouncer(
    letters="äöüß",
    sound_out=_RULES.apply,
    accents={"north": "DE", "south": "AT CH LI"},
    exceptions="""
        hey=/hˈeɪ/|/hˈe/ hi=hai ok=/okˈe/|/okˈeɪ/ okay=/okˈe/|/okˈeɪ/ okey=/okˈe/|/okˈeɪ/ computer=/kɔmpjˈutə/
        google=gugel hallo=hallo|/halˈo/ handy=händi der=dehr|derr er=ehr|err milliarde=/mɪljˈaʁdə/
        milliarden=/mɪljˈaʁdən/ chef=scheff alarm=/alˈaʁm/ telefon=/tˈeləfon/ energie=/enɛʁgˈi/ kaffee=/kˈafe/|/kafˈe/
        problem=/pʁoblˈem/ system=/zystˈem/ internet=/ˈɪntənɛt/ vielleicht=/fɪlˈaɪçt/ familie=/famˈiljə/ radio=rahdio
        video=/vˈideo/ gross=groß grosse=große grossen=großen strasse=straße in=inn im=imm bin=binn hin=hinn mit=mitt
        bis=biss um=umm zum=zumm ob=opp von=fonn vom=fomm es=ess des=dess weg=weck|weg bus=buss plus=pluss gibt=giebt
        erst=ehrst erste=ehrste ersten=ehrsten erster=ehrster erstes=ehrstes erde=ehrde werden=wehrden werde=wehrde
        wert=wehrt pferd=pfehrd hoch=hohch mond=mohnd vierzehn=firrzehn vierzig=firrzig viertel=firrtel musik=/muzˈik/
        roboter=/ʁˈɔbɔtə/ hotel=/hotˈɛl/
    """,
    english_spelling="^c[^h]|[^s]c[^hk]|sh|y$|ea|ou|oa|ow$|ight|wh",
    borrowed_phones="AE=EH ER1=OE+RH ER=AH R=RH TH=S",
).pronounce_word
