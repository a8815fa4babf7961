"""Dutch, northern and Flemish. Rules first cut a word at its prefixes, suffixes and common parts."""
# ruff: noqa: RUF001

from kws_runtime.g2p.rules import Numerals, Pronouncer, Reader, Rules

__all__ = ["NAME", "pronounce_word", "read_tokens"]

NAME = "Dutch"

_NUMERALS = Numerals(
    cardinals="""nul, één, twee, drie, vier, vijf, zes, zeven, acht, negen, tien, elf, twaalf, dertien, veertien,
        vijftien, zestien, zeventien, achttien, negentien, [> en ]twintig, 30:[> en ]dertig, 40:[> en ]veertig,
        50:[> en ]vijftig, 60:[> en ]zestig, 70:[> en ]zeventig, 80:[> en ]tachtig, 90:[> en ]negentig, 100:honderd[ >],
        200:< honderd[ >], 1_000:duizend[ >], 2_000:< duizend[ >], 1_000_000:< miljoen[ >],
        1_000_000_000:< miljard[ >]""",
    joins={},
    variants=[{r"(honderd|duizend) (\w+)$(?<!honderd)(?<!duizend)(?<!tig)": r"\1 en \2"}],
    hundred="honderd",
    ordinals="eerste tweede derde vierde vijfde zesde zevende achtste negende tiende",
    ordinal_endings={"e": [{}], "de": [{}], "ste": [{}]},
    comma="komma",
    point="punt",
    times=["{hour} uur {minute}", "{hour} {minute}"],
    hour_forms={},
    whole_hours=["{hour} uur"],
)

_RULES = Rules(
    """
    # "=" parts what is stressed like two words, "+" follows an unstressed prefix, and "~" starts a suffix.
    's -> ~s / _$; ' -> 0; y -> j / ^_V
    H -> =& / V.*(?<!^te)(?<!^[bg]e)(?<!^ver)_(e?n|e|s|je)?$; T -> &= / ^_(?!(e[nr]?|s|ig.*|e?lijk.*|ing.*)$).*V

    (er|van|zo|hoe|te) -> &+ / ^_(?!on$)(P|van|af|wel|veel|rug|recht)$
    (de|je|me) -> &+ / ^_zel[fv]
    P -> &= / B_(?!(e[nr]?s?|st|[dt]en?|e[lr][nst]|ig.*|ere)$)O?V.

    (be|ge) -> &+ / B_(?!X)(O|(?=[aoëï]))V(?!$|(?<=e)([lnr]s?|r[de]n?)$); ver -> =&+ / V.*[nsl]_OV..
    (ver|ont|her) -> &+ / B_(?!X)O?V(?!$|(?<=e)[nr]$)

    (heid|heden|schap|loos|baar|zaam|achtig|lijk) -> ~& / W_(e[nr]?|s|st|heid|pen|ing)?(=|$)

    # Stress: a foreign ending, else the first vowel that is in no unstressed prefix.
    [aiu]ties?|eit(en)?|ee[lmr][dt]?e?|ie[fkv](en?)?|aa[lt]|[ae]nt(en?|ies?)?|ist(en)?|uur|eurs?|ale -> ˈ& / UVC+i?_$
    ect(en?)? -> ˈ& / UVC+_$; [aeiou] -> ˈ& / UVC+_C+isch; [eë]ren -> ˈ& / U(VC+[aiou]C*|^C*[aiouy][bcdgklmnpstv])_$

    V -> ˈ& / ^(C*|[^=]*[+]C*)_[^+=ˈ]*(=|$)

    # Vowels. One is long in an open syllable, and "e" is mostly weak unless it is first in its part.
    aai -> aj; ooi -> oj; oei -> uj; eeuw -> eʊ; ieuw -> iw; uw -> yw; ij -> ə / ~l_k; ij|e[iy] -> eɪ; eau -> o
    [ao]uw? -> aʊ; ui -> øy; eu -> ø; oe -> u; ie -> i; aa -> a; ee -> ɪ / _r; ee|éé? -> e; oo|óó?|oh$ -> o; uu -> y
    è -> ɛ; isch -> is / W_e?E; e -> ə / _r?[+]; [eë] -> ɪ / R_rV; [eë] -> e / R_L; [eë] -> ɛ / R_
    e -> ə / ll|hel_Cˈ; e -> e / _Cˈ|CV.*ˈ
    e -> ɛ / _[^lnr].*ˈ|ch|[cfkpx]C|l[fkgp]|r[kf]|mb|ll|nn|ss|tt|kk|mm
    e -> e / [^bg]_[dgkmv]e[lnr]; [eë] -> ə; i -> ə / W_g; i -> j / [stln]_ˈ?[aou]; y -> j / V_ˈ?V
    [iïy] -> i / _L; [iïy] -> ɪ; [aá] -> ɑ / Bv?_[fn][=+]; [aá] -> a / _L; [aá] -> ɑ; [oö] -> o / _L; [oö] -> ɔ
    [uü] -> y / _L; [uü] -> ø
    # Consonants. One that ends a syllable is voiceless.
    ch -> ʃ / B_ˈ?[aeio]; ch -> x; s[hj] -> ʃ / B_; sj -> ʃ / _V; ng -> ŋ; n -> ŋ / _k; th -> t / B_; ph -> f; qu -> kv
    t -> s / V|n_ies?$|io @flemish; t -> ts / V|n_ies?$|io; t -> s / [cp]_ies?$|io; c -> s / _ˈ?[eiyé]; [cq] -> k
    s -> z / (?<![aeiou])V_ˈ?V; x -> ks; ç -> s; n -> 0 / We_E @casual; g -> ç @flemish; g -> x; w -> w @flemish; w -> v
    v -> f / B_ @north; v -> f / [fkpst]=?_; z -> s / [fkpst]=?_; bb -> b; dd -> d; b -> p / _D; d -> t / _D
    r -> ɹ / _D @north; [=+~] -> .
    """,
    V="[aeiouyáéèëïóöü]",
    C="[^aeiouyáéèëïóöü=+~ˈ]",
    B="^|=",  # the start of a part
    E="[=~]|$",  # its end
    U="^[^=+]*",
    R="ˈ|(^|[=+])[^aeiouyáéèëïóöü=+~]*",  # before the first vowel of a part, or a stressed one
    W="[aeiouyáéèëïóöü][^=+]*",  # before a later one
    L="(?:[^aeiouyx=+~]|[bcdgpt]r|[bp]l|th)?ˈ?[aeiouyéëï]|[=+~]|$|tje",  # after a long vowel
    D="[=~]|$|[^aeiouyáéèëïóöürlwˈ]",
    O="schr?|s[pt]r?|spl|s[lmn]|[bfgkpv][lr]|[dtw]r|kn|[dktz]w|[bcdfghjklmnprstvwz]",  # how a syllable can start
    # In turn: stressed prefixes, what only looks prefixed, and first and last parts.
    P="aan|af|bij|in(?!te|d[iu]|f)|mee(?!st|r)|om|onder|on(?!t|ze|der)|op(?!e[nr])|over|tegen|terug|toe|uit|voor|door|"
    "achter|samen|weg(?!e)|binnen|buiten|daar|waar(?!de)|hier",
    X="(?<=be)(ter|zem|zig|ker|ste$)|(?<=ge)(ven|vel|ving|ner)|(?<=ver)(der|re|s[ei])|(?<=her)(sen|en)",
    T="woon|slaap|bad|keuken|kinder|hoofd|huis|goede(?=[mn][aio])|goeden(?=av)|goeie|zonne|water|spraak|tuin|"
    "stof|[a-z]+(ings|heids|schaps)",
    H="kamer|licht|lamp|huis|deur|dag|tijd|stel|stuk|stof|straat|stad|spel|steen|geld|meester|werk|weg|land|plaats|"
    "boek|berg|recht|kast|morgen|middag|avond|nacht|tien|bed|veld|net|weer",
)

read_tokens = Reader(
    _NUMERALS,
    letter_names="""aa, bee, cee, dee, ee, ef, gee, haa, ie, jee, kaa, el, em, èn, oo, pee, kuu, èr, es, tee, uu, vee,
        wee, iks, ij|ypsilon, zet""",
    symbol_names="en, procent, plus, apenstaartje|et, is, graden|graad, euro, min",
    short_words="u",
    abbreviations="dr=dokter mr=meneer dhr=meneer mevr=mevrouw nr=nummer",
).read_tokens

pronounce_word = Pronouncer(
    letters="áéèëïóöüç",
    sound_out=_RULES.apply,
    accents={"": "", "casual": "", "casual north": "NL", "flemish": "BE"},
    exceptions="""
        hey=hee|hei hi=/hˈaɪ/ ok=/okˈe/|/okˈeɪ/ oké=/okˈe/ okay=/okˈe/|/okˈeɪ/ okey=/okˈe/|/okˈeɪ/
        computer=/kɔmpjˈutər/|/kɔmpjˈutəɹ/ google=/gˈugəl/|goegel hallo=hallo|/hɑlˈo/ oranje=/orˈɑɲə/ succes=/syksˈɛs/
        proces=/prosˈɛs/ alarm=/alˈɑrm/ muziek=/myzˈik/ hotel=/hotˈɛl/ model=/modˈɛl/ route=roete meteen=/mətˈen/
        energie=/enɛrʒˈi/ bijzonder=/bizˈɔndər/ de=/də/ te=/tə/ je=/jə/ ze=/zə/ we=/və/|/wə/ me=/mə/ ge=/xə/
        een=/ən/|één het=/hət/|het|/ət/ er=/ər/|er en=en|/ən/ 't=/ət/ 'n=/ən/ 's=/s/ m'n=/mən/ z'n=/zən/ zo'n=zoon
        mijn=mijn|/mən/ zijn=zijn|/zən/
    """,
    english_spelling="y|sh|ea|oa|ow|ck|ight|wh|ce$",
    borrowed_phones="AE=EH AH1=OE ER1=OE+RR ER=AH+RR EY=E UH=U R=RR",
).pronounce_word
