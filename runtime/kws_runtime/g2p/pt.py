"""Portuguese, of Brazil and of Portugal. Spelling gives the stress, but not whether an "e" or "o" is open."""
# ruff: noqa: RUF001

from kws_runtime.g2p.rules import Numerals, Pronouncer, Reader, Rules

__all__ = ["NAME", "pronounce_word", "read_tokens"]

NAME = "Portuguese"

_NUMERALS = Numerals(
    cardinals="""zero, um, dois, três, quatro, cinco, seis, sete, oito, nove, dez, onze, doze, treze, catorze, quinze,
        dezesseis, dezessete, dezoito, dezenove, vinte[ e >], 30:trinta[ e >], 40:quarenta[ e >], 50:cinquenta[ e >],
        60:sessenta[ e >], 70:setenta[ e >], 80:oitenta[ e >], 90:noventa[ e >], 100:cento[ e >], 200:duzentos[ e >],
        300:trezentos[ e >], 400:<centos[ e >], 500:quinhentos[ e >], 600:<centos[ e >], 1_000:mil[ e >],
        2_000:< mil[ e >], 1_000_000:um milhão[ e >], 2_000_000:< milhões[ e >], 1_000_000_000:um bilhão[ e >],
        2_000_000_000:< bilhões[ e >]""",
    # After thousands and above, "e" comes only before the last group, and only if that is round or below 100.
    joins={
        "^uma horas": "uma hora",
        r"\bcento\b(?! e)": "cem",
        r"(mil|lhão|lhões) e (?=\w+ntos? e |.*\b[mb]il\w* e )": r"\1 ",
    },
    variants=[
        {r"\bum$": "uma", "dois(?!.*lhões)": "duas", "entos(?!.*lhões)": "entas"},
        {"deze": "deza", "um bilhão|bilhões": "mil milhões"},
        {"catorze": "quatorze"},
    ],
    ordinals="primeiro segundo terceiro quarto quinto sexto sétimo oitavo nono décimo",
    ordinal_endings={"º": [{}], "ª": [{"o$": "a"}]},
    comma="vírgula",
    point="ponto",
    times=["{hour} e {minute}", "{hour} horas e {minute}"],
    hour_forms={"um$": "uma", "dois$": "duas"},
    whole_hours=["{hour} horas", "{hour}"],
)

_RULES = Rules(
    """
    # Consonants. A final "z" is kept until the stress is known.
    [cs]h -> ʃ; lh -> ʎ; nh -> ɲ; ph -> f; h -> 0; ' -> 0; y -> i; ü -> w
    qu -> kw / cin|fre|tran|se|elo|delin|cons?e_[eê]n|il; gu -> gw / ^a|lin_ent|i[çs]|ís
    qu -> k / _F; gu -> g / _F; qu -> kw; gu -> gw / _[aoáâã]; g -> ʒ / _F; j -> ʒ
    [sx]c -> s / _F @brazil; x -> s / _c; c -> s / _F; [cq] -> k; s?ç -> s; ss -> s; s -> z / V|tran_V
    x -> z / ^(in|h)?[eê]_V; x -> s / pr[oó]|m[aá]_im; x -> s / trou|au_[eií]; x -> s / _C
    x -> ks / _$; x -> ks / ^(in|a|re)?(fi|se|t[aáoó]|ne|fl[eu]|ó)|ple|cone|refle_; x -> ʃ
    rr -> ʁ; r -> ʁ / ^|[lns]_; r -> ɾ; ll -> l; tt -> t

    # Glides. An "i" or "u" is a syllable before "nh", or before a consonant that closes the syllable.
    ui -> wiŋ / ^m_t; ão -> ãw; ãe -> ãj; õe -> õj; iu -> iw / a_$; [iu] -> & / _ɲ|[lmnɾz](C|$)
    i -> ɪ / [aeoáéêóô]_; i -> j / u_; u -> w / [aeoáéê]|(^|C)i_

    # Stress: an accent, else a tilde, else the last vowel but one before the commonest endings, else the last.
    á -> ˈa; à -> ˈa; â -> ˈâ; é -> ˈɛ; ê -> ˈê; í -> ˈi; ó -> ˈɔ; ô -> ˈô; ú -> ˈu

    [ãõ] -> & / _.*ziɲ; [ãõ] -> ˈ& / U_[^ˈ]*$

    V -> ˈ& / U_C*([aeo]s?|[ae]m|ens)$

    [dn]?[aeo]s?|[kmstʎ]e|l[ao]s?|poɾ|mas -> & / ^_$; V -> ˈ& / U_C*$

    # Nasal vowels, and the likelier quality of a stressed "e" or "o".
    am -> ãw / [^ˈ]_$; [aâ] -> ã / _m[pb]; [aâ][mn] -> ã / _K; [aâ] -> ã / ˈ_[mnɲ]
    [eêɛ]m -> eɪm / _[pb]; [eêɛ][mn] -> ẽ / _K; [oô] -> ô / _m[pb]; [oôɔ][mn] -> õ / _K; [mn] -> ŋ / [iu]_(?![pb])K
    e -> ɛ / ˈ_sos?$; e -> ê / ˈ_[mnɲɪwʒʃa]|ɾ(e[ms]|mos)?$|z(as?|es)?$|[ds]os?$|ʎ|zes$|tas?$
    e -> ɛ / ˈ_
    o -> ô / ˈ_[mnɲɪwaʎ]|ɾ(es|as?)?$|C*o$; o -> ɔ / ˈ_

    # Unstressed vowels.
    [aâ] -> & / ˈ_; [aâ] -> ə / _s?$; a -> a / _[ɪwl]K; a -> ə @portugal; a -> ə / _[mnɲ]
    o -> u / _s?$; o -> u / .ˈ?_(?![ɪw]|lK) @portugal
    [ei] -> j / ˈV.*C_[aeo]s?$; e -> i / _ˈ?[aoã] @portugal; e -> i / _s?$ @brazil
    e -> 0 / ^_sC @portugal; e -> ɛ / _l$ @portugal; e -> i / ^_(?![ɪw]) @portugal; e -> ɨ / _(?![ɪw]|lK) @portugal

    # Consonants at the end of a syllable, and before "i".
    t -> ʧ / _ˈ?[ij] @brazil; d -> ʤ / _ˈ?[ij] @brazil; l -> ʊ / a_K @brazil; l -> u / [eɛêi]_K @brazil
    l -> w / _K @brazil; w -> ʊ / a_; w -> u / [eɛêi]_; ɾ -> ʁ / _K @guttural
    [sz] -> ʒ / _[bdgvmnlʁʒ] @portugal; [sz] -> ʃ / _K @portugal; s -> z / _[bdgvmnlʁʒ]; z -> s / _$
    ʎ -> lj; ê -> e; [ôɔ] -> o / _ɪ; ô -> o; â -> ə; ɨ -> ɪ; ɛ -> e / _ɪ; ɪ -> j / [^aeoêôɛɔ]_
    """,
    V="[aeiouáàâãéêíóôõúɛɔ]",
    C="[^aeiouáàâãéêíóôõúɛɔẽəɨˈ]",
    K="[^aeiouâãêôõɛɔẽəɨjwˈ]|$",  # what follows a consonant that closes its syllable
    F="[eiéêí]",
    U="^[^ˈ]*",
)

read_tokens = Reader(
    _NUMERALS,
    letter_names="""á, bê, cê, dê, é, éfe, gê|guê, agá, i, jota, cá|capa, éle, eme, ene, ó, pê, quê, érre, ésse, tê, u,
        vê, dáblio, xis, ípsilon, zê""",
    symbol_names="e, por cento, mais, arroba, igual a|igual, graus|grau, euros|euro, menos",
    short_words="a e o",
    abbreviations="sr=senhor sra=senhora dr=doutor dra=doutora vc=você etc=etcétera",
).read_tokens

pronounce_word = Pronouncer(
    letters="áàâãéêíóôõúüç",
    sound_out=_RULES.apply,
    accents={"brazil": "BR", "portugal": "PT AO CV GW MO MZ ST TL", "brazil guttural": "BR"},
    exceptions="""
        hey=ei|/hˈeɪ/|rei hi=/hˈaɪ/|rai hello=/helˈoʊ/|relôu ok=oquêi|/ɔkˈeɪ/ okay=oquêi|/ɔkˈeɪ/ okey=oquêi
        computer=compiúter google=gúgol|/gˈugəl/ wifi=uaifai pizza=pitsa|piza olá=/olˈa/|/ɔlˈa/ ah=á oh=ó sobre=sôbre
        desde=dêsde esses=êsses estes=êstes modelo=modêlo cabelo=cabêlo esquerda=esquêrda texto=têsto ao=au aos=aus
        porque=porquê|púrque teve=têve sob=sôb mulheres=mulhéres pelos=pêlos pelas=pêlas ele=êle eles=êles dele=dêle
        deles=dêles aquele=aquêle este=êste esse=êsse desse=dêsse nesse=nêsse deste=dêste neste=nêste essa=éssa
        dessa=déssa nessa=néssa pelo=pêlo pela=pêla mesmo=mêsmo mesma=mêsma treze=trêze sexto=sêsto sexta=sêsta
        terça=têrça verde=vêrde preto=prêto rede=rêde parede=parêde cabeça=cabêça estrela=estrêla mulher=mulhér
        quer=quér dez=déz qualquer=qualquér hoje=hôje doze=dôze catorze=catôrze quatorze=quatôrze toda=tôda todas=tôdas
        todos=tôdos boca=bôca força=fôrça doce=dôce fosse=fôsse foram=fôram agora=agóra hora=hóra horas=hóras fora=fóra
        embora=embóra senhora=senhóra melhor=melhór maior=maiór menor=menór pior=piór posso=pósso nosso=nósso logo=lógo
        modo=módo foto=fóto gosto=gósto|gôsto
    """,
    english_spelling="[kwy]|sh|th|ph|ee|oo|ff|tt|pp|ing$|^s[cmnpt]|[bcdfgpt]$",
    borrowed_phones="AE=EH ER=E+DX IH=IY UH=U R=DX HH=RH",
).pronounce_word
