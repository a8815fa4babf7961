"""Spanish, whose spelling gives its sounds and its stress."""
# ruff: noqa: RUF001

from kws_runtime.g2p.rules import Numerals, Pronouncer, Reader, Rules

__all__ = ["NAME", "pronounce_word", "read_tokens"]

NAME = "Spanish"

_NUMERALS = Numerals(
    cardinals="""cero, uno, dos, tres, cuatro, cinco, seis, siete, ocho, nueve, diez, once, doce, trece, catorce,
        quince, dieciséis, diecisiete, dieciocho, diecinueve, veinte, veintiuno, veintidós, veintitrés, veinticuatro,
        veinticinco, veintiséis, veintisiete, veintiocho, veintinueve, treinta[ y >], 40:cuarenta[ y >],
        50:cincuenta[ y >], 60:sesenta[ y >], 70:setenta[ y >], 80:ochenta[ y >], 90:noventa[ y >], 100:cien[to >],
        200:<cientos[ >], 500:quinientos[ >], 600:<cientos[ >], 700:setecientos[ >], 800:<cientos[ >],
        900:novecientos[ >], 1_000:mil[ >], 2_000:< mil[ >], 1_000_000:un millón[ >], 2_000_000:< millones[ >]""",
    joins={"veintiuno(?= mil)": "veintiún", "uno(?= mil)": "un"},
    variants=[{"uno$": "una", "ientos(?!.*millon)": "ientas"}, {"veintiuno$": "veintiún", "uno$": "un"}],
    ordinals="primero segundo tercero cuarto quinto sexto séptimo octavo noveno décimo",
    ordinal_endings={"º": [{}, {"ero$": "er"}], "ª": [{"o$": "a"}], "er": [{"ero$": "er"}]},
    comma="coma",
    point="punto",
    times=["{hour} y {minute}", "{hour} {minute}"],
    hour_forms={"uno$": "una"},
    whole_hours=["{hour}", "{hour} en punto"],
)

_RULES = Rules(
    """
    # Consonants.
    ch -> ʧ; sh -> ʃ; ph -> f; hi -> ʝ / ^_[aeáé]; h -> 0; ' -> 0
    qu -> k / _F; gu -> g / _F; ü -> u; g -> x / _F; j -> x; q -> k
    c -> θ / _F; c -> k; z -> θ; ç -> s; x -> s / ^_; x -> ks
    ll -> l / _C|$; ll -> ʎ; y -> ʝ / _V; y -> ɪ / [aeoáéó]_; y -> j / u_$; y -> i
    rr -> r; r -> r / ^|[lns]_; r -> ɾ; ñ -> ɲ; n -> m / _[bfpv]; v -> b; p -> 0 / ^_s

    # An "i" or "u" beside another vowel is no syllable of its own.
    i -> j / _[aeouáéóú]; u -> w / _[aeioáéíó]; i -> ɪ / [aeoáéó]_; u -> ʊ / [aeoáéó]_

    # Stress: the written accent, else the last vowel but one before a final vowel, "n" or "s", else the last.
    á -> ˈa; é -> ˈe; í -> ˈi; ó -> ˈo; ú -> ˈu

    V -> ˈ& / U_C*V[ns]?$

    V -> ˈ& / U_C*$

    # Accents.
    θ -> θ @distinción; θ -> s
    [ʎʝ] -> ʃ @rehilamiento; [ʎʝ] -> ʤ @affricate; ʎ -> lj @lleísmo; [ʎʝ] -> j
    x -> h @aspirate; ʊ -> u / o_
    """,
    V="[aeiouáéíóú]",
    C="[^aeiouáéíóúˈ]",
    F="[eiéí]",
    U="^[^ˈ]*",
)

read_tokens = Reader(
    _NUMERALS,
    letter_names="""a, be, ce, de, e, efe, ge, hache, i, jota, ka, ele, eme, ene, o, pe, cu, erre, ese, te, u, uve|ve,
        uve doble|doble u, equis, i griega|ye, zeta""",
    symbol_names="y, por ciento, más, arroba, igual a|igual, grados|grado, euros|euro, menos",
    short_words="y",
    abbreviations="sr=señor sra=señora srta=señorita dr=doctor dra=doctora ud=usted uds=ustedes etc=etcétera",
).read_tokens

pronounce_word = Pronouncer(
    letters="áéíóúüñç",
    sound_out=_RULES.apply,
    accents={
        "": "",
        "distinción": "ES GQ",
        "affricate aspirate": "CO CR CU DO GT HN NI PA PR SV VE",
        "rehilamiento": "AR UY",
        "lleísmo": "BO PY",
    },
    exceptions="""
        hey=ey|/xˈeɪ/|/hˈeɪ/ hi=/xˈaɪ/|/hˈaɪ/ hello=/xelˈoʊ/|/helˈoʊ/|jelo ok=okéy|oká okay=okéy okey=okéy
        computer=compiúter|compúter google=gúguel|gugl wifi=wifi|guaifai muy=/mˈuj/|/mwˈi/ pizza=pitsa|pisa
        méxico=méjico mexicano=mejicano mexicana=mejicana mexicanos=mejicanos mexicanas=mejicanas texas=tejas
        oaxaca=oajaca ximena=jimena xavier=javier
    """,
    english_spelling="[kw]|sh|th|ph|oo|ff|ss|tt|pp|[^aeiou]y$|ing$|^s[^aeiouáéíóú]|[bcfgpt]$",
    borrowed_phones="AH0=E AO=O EH=E ER=E+DX IH=IY UH=U R=DX HH=X V=B Z=S ZH=Y JH=Y NG=N",
).pronounce_word
