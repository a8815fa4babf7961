"""French: rules, the common words that break them, and the consonants that link one word to the next."""
# ruff: noqa: RUF001

import re

from kws_runtime.g2p.rules import Numerals, Pronouncer, Reader, Rules
from kws_runtime.phones import Phones

__all__ = ["NAME", "pronounce_word", "read_tokens"]

NAME = "French"

_NUMERALS = Numerals(
    cardinals="""zéro, un, deux, trois, quatre, cinq, six, sept, huit, neuf, dix, onze, douze, treize, quatorze, quinze,
        seize, dix sept, dix huit, dix neuf, vingt[ >], 30:trente[ >], 40:quarante[ >], 50:cinquante[ >],
        60:soixante[ >], 80:quatre vingt[ >], 100:cent[ >], 200:< cent[ >], 1_000:mille[ >], 2_000:< mille[ >],
        1_000_000:un million[ >], 2_000_000:< millions[ >], 1_000_000_000:un milliard[ >],
        2_000_000_000:< milliards[ >]""",
    joins={"(?<!quatre )(vingt|nte) (un|onze)": r"\1 et \2"},
    variants=[
        {"un$": "une"},
        {  # Belgium and Switzerland
            "soixante (?:et )?(?=dix|[a-z]+ze)": "septante+",
            "quatre vingt (?=dix|[a-z]+ze)": "nonante+",
            **{r"\+dix": "", r"\+onze": " et un", r"\+douze": " deux", r"\+treize": " trois"},
            **{r"\+quatorze": " quatre", r"\+quinze": " cinq", r"\+seize": " six"},
        },
    ],
    hundred="cent",
    ordinals="premier deuxième troisième quatrième cinquième sixième septième huitième neuvième dixième",
    ordinal_endings={"er": [{}], "e": [{}], "ème": [{}], "re": [{"ier$": "ière"}], "ère": [{"ier$": "ière"}]},
    comma="virgule",
    point="point",
    times=["{hour} heures {minute}"],
    hour_forms={"un$": "une"},
    whole_hours=["{hour} heures"],
)

_RULES = Rules(
    r"""
    # Endings. "-ent" is silent in a verb, so a word that may be one is read both ways.
    ent -> e / [aoé]i_$; ent -> & / ^C*|[vt]i|([eé]|[ae]m)m_$; ent -> & / A|Vm_$ @usual; ent -> e / A|Vm_$
    ent -> e / _$ @usual; s -> & / e[nr]_$; s -> 0 / V.*[^aiouy]|é_$; æ -> é; oe -> œ / _u|il

    # Vowels.
    e?aux -> o / _$; e?au -> o; [eœ]ux -> ø / _$; oux -> u / _$
    aill? -> aj / _V|$; [eœ]uill? -> øj / _V|$; ueill? -> øj / [cg]_; œill? -> øj; eill? -> ɛj / _V|$; ouill -> uj
    ill -> il / ^([mv]|tranqu|l|osc)_; ill -> ij; oin -> wẽ / _N; oy -> waj / _V; o[iîy] -> wa
    ou -> w / ^|[^lr]|V[lr]_[aiéè]|e[^n]; o[uùû] -> u; oo -> u; ee -> i
    [ae]i[nm] -> ẽ / _N; ai -> ə / f_s[ao]; ay -> ɛj / _V; ai -> e / V.+_$; [ae][iîy] -> ɛ; [eœ][uû] -> ø; œ -> e
    a[nm] -> ã / _N; o[nm] -> õ / _N; um -> ɔm / _$; [iîïuy][nm] -> ẽ / _N; uy -> yij / _V
    en -> ẽ / [iyé]_s?$|dr|tôt|v; en -> ẽ / [vt]i_t$; emm -> am / _ent$; e[nm] -> ã / ^_[nm][eauê]|ivr
    em -> ɛm / _$; en -> ɛn / V.*_$; e[nm] -> ã / _N; é -> e; [èêë] -> ɛ; es -> e / ^C_$; ers -> e / (i|g|ch)_$
    er -> e / V.*_$; ez -> e / _$; ed -> e / i_$; et -> ɛ / _$; e -> ə / ^(C+|qu)_$; e -> 0 / _$
    e -> 0 / g_[aoâ]; e -> 0 / [ié]|[^gq]u_ment|r[aeio]; e -> ə / ^r_ss; e -> e / ^_CV; e -> e / ^d?_ff|ssV
    e -> ə / _([bcdfgptv]r|[bcfgp]l|[cpt]h|gn)V; e -> ɛ / _CC|x|C$; e -> ə / _C; [aàâ] -> a; ô -> o
    o -> o / _[pst]?$|sV|tion; o -> o / _(C|[bcdgpt]r|[cp]h)(?!e$)V @careful; o -> ɔ; [uûùü] -> y
    [iïy] -> ij / [bcdfgptv][lr]_(?!e$)V; [iïy] -> j / _(?!e($|ment|r[ao]))V; [ïy] -> j / V_e$; [iîïy] -> i
    # Consonants.
    tch -> ʧ; dj -> ʤ; ch -> k / _[lnr]; ch -> k / psy|or|^é_o|es; s?ch -> ʃ; sh -> ʃ; ph -> f; th -> t; h -> 0
    gn -> ɲ / _e$; gn -> nj; c?qu -> k; sc -> s / _F; c -> s / _F|'; ç -> s; c -> 0 / n_$; ct -> kt
    [cq] -> k; gu -> g / _F|[aâo]; ng -> ŋ / i_$; g -> ʒ / _F; gt -> 0 / _$; g -> 0 / n_t; j -> ʒ
    x -> gz / ^(in)?e_h?V; x -> 0 / [aor]i_$; x -> ks; t -> s / [^sx]_i(on|el|al|aux|eu|en[ct])
    t -> s / cra|ma|ph[ée]_ie$; ss -> s; s -> z / V_V; s -> z / tran_[ai]; st -> st / _$; b -> p / _[st]
    [dgpstz] -> 0 / _$; p -> 0 / m_t; rr? -> ʁ; ([flmnpt])\1 -> \1; ' -> 0

    # A weak "e" between single consonants is mostly dropped. The last vowel is stressed.
    ə -> ə / ʁ_ʁ; ə -> 0 / WK_KW @usual

    W -> ˈ& / _K*$
    """,
    V="[aeiouyàâéèêëîïôùûüœ]",
    C="[^aeiouyàâéèêëîïôùûüœ]",
    F="[eiyéèêëî]",
    N="[^aeiouyàâéèêëîïôùûüœnmh]|$",  # what makes the vowel before an "n" or "m" nasal
    A="cli|arg|souv|prés|différ|par|accid|présid|cont|réc|urg|intellig|tal|ag|excell|évid|abs|perman|contin|pati|"
    "laur|tri|occid|torr|serp|inn?oc|fréqu|précéd|conséqu|équival|adolesc|compét|appar|viol",
    W="[aeiouyɛɔøəãẽõ]",
    K="[^aeiouyɛɔøəãẽõ]",
)

_READER = Reader(
    _NUMERALS,
    letter_names="""a, bé, cé, dé, euh, effe, gé, ache, i, ji, ka, elle, ème, ène, o, pé, ku, erre, esse, té, u, vé,
        double vé, ixe, i grec, zède""",
    symbol_names="et, pour cent, plus, arobase, égale, degrés, euros, moins",
    short_words="a y t",
    abbreviations="etc=etcétéra mr=monsieur mme=madame mlle=mademoiselle dr=docteur st=saint",
)

_PRONOUNCER = Pronouncer(
    letters="àâæçéèêëîïôœùûü",
    sound_out=_RULES.apply,
    accents={"usual": "", "careful": ""},
    exceptions="""
        hey=/ˈɛ/|/ˈeɪ/|/hˈeɪ/ hi=/ˈaɪ/|/hˈaɪ/ hello=/ɛlˈo/|/hɛlˈo/ ok=oké|okè okay=oké|okè okey=oké|okè
        computer=/kɔmpjutˈøʁ/|/kõpytˈøʁ/ google=gougueul|gougle wifi=ouifi t=/t/|té comment=coman cet=cète donc=donque
        gars=ga jean=jan vrai=vrè club=cleube août=oute|ou quatre=quatre|quate c'est=cè n'est=nè s'est=sè et=é
        est=è|/ˈɛst/ es=è eh=é ai=é|è eu=u eus=u eut=u femme=fame femmes=fame monsieur=/məsjˈø/ messieurs=mésieu
        fils=fisse plus=plu|plusse tous=tou|tousse sens=sensse|sen os=osse bus=busse mars=marsse ours=oursse
        hélas=hélasse virus=virusse tennis=ténisse sud=sude stop=stope top=tope cap=cape clip=clipe net=nète but=bute|bu
        internet=internète gaz=gaze hier=ière hiver=hivère super=supère amer=amère enfer=enfère cancer=cancère
        laser=lasère second=segon seconde=segonde secondes=segonde pays=/peˈi/ automne=otone gentil=genti outil=outi
        clef=clé tabac=taba porc=por oignon=ognon examen=examin agenda=aginda parfum=parfin cinq=cinque|cin six=sisse|si
        sept=sète huit=huite|hui dix=disse|di|dize vingt=vin|vinte soixante=soissante deuxième=deuzième sixième=sizième
        septième=sétième dixième=dizième million=milion millions=milion milliard=miliar milliards=miliar dessus=/dəsˈy/
        dessous=/dəsˈu/ ennemi=ènemi respect=respè aspect=aspè
    """,
    english_spelling="[kw]|sh|ee|oo|ea[^u]|[^aeou]y$|ing$|ight",
    borrowed_phones="AH0=OE AH1=OE ER=OE+RH EY=E IH=IY UH=U R=RH HH=",
)

_TIE = "‿"
_LINKED = re.compile(
    r"(\w+')?([cdlmst]es|aux|[nv]o(u)?s|leurs|ils|elles|quel(le|que)?s|deux|trois|six|dix|un|aucun|[mtsb]?on|en|bien|"
    "rien|dans|chez|sans|sous|très|plus|tout|quand|petits?|grands?|est|sont|ont|suis|pas|vingt|cent|allez|prends|vas)"
)
_VOWEL_START = re.compile("(?!oui|onz|et$|ou$|huit|haut|hasard|héros|hall|hors)h?[aeiouàâéèêîôœ]|y$|yeux")
_LINKS = {"s": "Z", "x": "Z", "z": "Z", "t": "T", "d": "T", "n": "N"}


def read_tokens(text: str) -> list[list[str]]:
    """A word whose last consonant may sound before a vowel has a first reading that ends in a tie: "les‿ amis"."""
    tokens = _READER.read_tokens(text)
    for index, following in enumerate(tokens[1:]):
        if _VOWEL_START.match(following[0]):
            linked = [reading + _TIE for reading in tokens[index] if _LINKED.fullmatch(reading.split()[-1])]
            tokens[index] = linked + tokens[index]
    return tokens


def pronounce_word(word: str, region: str = "") -> list[Phones]:
    ways = _PRONOUNCER.pronounce_word(word.removesuffix(_TIE), region)
    if not word.endswith(_TIE):
        return ways
    return [(*min(ways, key=len), _LINKS[word[-2]])]
