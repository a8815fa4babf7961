"""Italian. Spelling gives neither the stress, which is guessed from the ending, nor whether an "e" or "o" is open."""
# ruff: noqa: RUF001

from kws_runtime.g2p.rules import Numerals, Pronouncer, Reader, Rules

__all__ = ["NAME", "pronounce_word", "read_tokens"]

NAME = "Italian"

_NUMERALS = Numerals(
    cardinals="""zero, uno, due, tre, quattro, cinque, sei, sette, otto, nove, dieci, undici, dodici, tredici,
        quattordici, quindici, sedici, diciassette, diciotto, diciannove, venti[>], 30:trenta[>], 40:quaranta[>],
        50:cinquanta[>], 60:sessanta[>], 70:settanta[>], 80:ottanta[>], 90:novanta[>], 100:cento[ >], 200:<cento[ >],
        1_000:mille[ >], 2_000:< mila[ >], 1_000_000:un milione[ >], 2_000_000:< milioni[ >],
        1_000_000_000:un miliardo[ >], 2_000_000_000:< miliardi[ >]""",
    joins={"nt[ai](?=uno|otto)": "nt", r"\Btre\b": "tré"},
    variants=[{"^uno$": "una"}, {"uno$": "un"}, {"cento ott": "centott"}, {r"(mili\w+) (?!.*mili)": r"\1 e "}],
    ordinals="primo secondo terzo quarto quinto sesto settimo ottavo nono decimo",
    ordinal_endings={"º": [{}], "ª": [{"o$": "a"}]},
    comma="virgola",
    point="punto",
    times=["{hour} e {minute}", "{hour} {minute}"],
    hour_forms={"^uno$": "una"},
    whole_hours=["{hour}", "{hour} in punto"],
)

_RULES = Rules(
    """
    # Consonants. An "i" that only softens one is silent.
    i -> ì / (log|urg|erg|(^|C)[bm][au]g|farmac|^luc|^sc)_[ae]$

    sci -> ʃ / _V; sc -> ʃ / _F; c?ci -> ʧ / _V; c?c -> ʧ / _F|'; g?gi -> ʤ / _V; g?g -> ʤ / _F
    gli -> ʎ / _V|'; gl -> ʎ / ^|V_i$; gl -> ʎ / V_[iì]; gn -> ɲ; c?qu -> kw; c -> k; q -> k; gu -> gw / _V
    sh -> ʃ; ph -> f; h -> 0; ' -> 0; x -> ks; y -> j / _V; y -> i
    zz -> dz / i|me_[aeioà]; z -> dz / ^_; z -> dz / V_[aeou]; z?z -> ts
    s -> s / nt[ai]|buona_; s -> z / _[bdglmnrv]; s -> z / V_V @standard; rr -> r; r -> ɾ

    # An "i" or "u" beside another vowel is mostly no syllable of its own.
    i -> i / ^C*_[aeo]$; i -> i / [lt]eɾ|ɾaf|[on]om|[fm]on|ɾap|olits_[ae]$; i -> i / ^(ɾ|b|d)_[ao].*V
    i -> j / _[aeouàèéòó]; u -> u / ^C*_[aeoi]$; u -> u / V.*[^kg]_[aià]; u -> w / _[aeioàèéìòó]
    i -> j / [aeou]_; u -> ʊ / a_; u -> w / e_; n -> ŋ / _g

    # Stress: the written accent, else two syllables back from some endings, else the last vowel but one.
    à -> ˈa; è -> ˈɛ; é -> ˈê; [ìí] -> ˈi; ò -> ˈɔ; ó -> ˈô; [ùú] -> ˈu

    V -> ˈ& / U_C*((i[kʧ]|ol|im|id|[bmd]it|og)[aeio]|(b|t|ʧ)il[ei]|in[ei]|ono|seɾo|(nd|tt|ʤ|ʧ)eɾe|eɾsi|e[ao])$

    V -> ˈ& / U_C*V[^aeiouˈjɾ]*$

    V -> ˈ& / U_C*$

    # The likelier quality of a stressed "e" or "o". Regions differ, so the other is listened for too.
    e -> ɛ / jˈ_; e -> ê / ˈ_(tt|ts|[dz]z?|v|ɾ|t|ɲ|sk|ʤ)[aeio]$|v[ao]no$|vol|mbɾa; e -> ê / mˈ_n; e -> ɛ / ˈ_
    o -> ɔ / wˈ_; o -> ô / ˈ_(n|ɾ|z)[aei]$|zo$|n$|n[dtfk]|m|l[tpʧ]|ɾ[nsm]|ɲ; o -> ɔ / ˈ_

    ê -> ɛ @regional; ɛ -> e @regional; ô -> ɔ @regional; ɔ -> o @regional; ê -> e; ô -> o; ʎ -> lj
    """,
    V="[aeiouàèéìíòóùú]",
    C="[^aeiouàèéìíòóùúˈ]",
    F="[eièéìí]",
    U="^[^ˈ]*",
)

read_tokens = Reader(
    _NUMERALS,
    letter_names="""a, bi, ci, di, e, effe, gi, acca, i, gei|i lunga, cappa, elle, emme, enne, o, pi, cu, erre, esse,
        ti, u, vu|vi, doppia vu|vu, ics, ipsilon, zeta""",
    symbol_names="e, per cento, più, chiocciola, uguale a|uguale, gradi|grado, euro, meno",
    short_words="è",
    abbreviations="sig=signor dr=dottor dott=dottor ecc=eccetera",
).read_tokens

pronounce_word = Pronouncer(
    letters="àèéìíòóùú",
    sound_out=_RULES.apply,
    accents={"standard": "", "regional": ""},
    exceptions="""
        hey=/ˈeɪ/|/hˈeɪ/ ehi=/ˈeɪ/|éi hi=/ˈaɪ/|/hˈaɪ/ ok=/okˈeɪ/|okèi okay=/okˈeɪ/|okèi okey=/okˈeɪ/|okèi
        computer=compiùter google=gùgol wifi=uaifài ipsilon=ìpsilon e=é o=ó che=ché se=sé me=mé te=té ne=né le=lé
        tre=tré per=pér del=dél nel=nél lo=ló questo=quésto questa=quésta questi=quésti queste=quéste quello=quéllo
        quella=quélla quelli=quélli quel=quél della=délla dello=déllo delle=délle degli=dégli nella=nélla nello=néllo
        nelle=nélle negli=négli venti=vénti trenta=trénta tredici=trédici sedici=sédici dodici=dódici verde=vérde
        dentro=déntro senza=sènza era=èra zero=zèro come=cóme dove=dóve dopo=dópo solo=sólo sole=sóle nome=nóme
        voce=vóce sotto=sótto sopra=sópra loro=lóro lavoro=lavóro rosso=rósso rossa=róssa sono=sóno cosa=còsa cose=còse
        rosa=ròsa amico=amìco amica=amìca amici=amìci amiche=amìche cucina=cucìna parola=paròla parole=paròle
        essere=èssere numero=nùmero camera=càmera erano=èrano macchina=màcchina pagina=pàgina sabato=sàbato
        subito=sùbito albero=àlbero grazie=gràzie più=/pjˈu/ noi=nói voi=vói quelle=quélle video=vìdeo periodo=perìodo
        opera=òpera invece=invéce qualcosa=qualcòsa volta=vòlta volte=vòlte nessun=nessùn sette=sètte
        diciassette=diciassètte quattordici=quattórdici svegliati=svégliati fermati=férmati ascoltami=ascóltami
        serie=sèrie maria=marìa paura=paùra signor=signór
    """,
    english_spelling="[jkwxy]|sh|th|ph|ee|oo|ing$|[bcdfgmpst]$",
    borrowed_phones="AE=EH AH0=E ER=E+DX IH=IY UH=U R=DX HH= NG=N+G",
).pronounce_word
