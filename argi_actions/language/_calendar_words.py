"""Each language's words for days and times. Babel has the names of months and weekdays."""

import functools
import re
from typing import NamedTuple

from argi_actions.language._locales import language_of, locale_data
from argi_actions.language._number_words import table_rows
from argi_actions.language._pieces import UNSPACED, fold, without_accents

# The rows, whose form is that of the number words:
#   day: a number of days from today          unit: what is counted
#   shift: this (0), next (1) or last (-1)    coming: the nearest one ahead (1) or behind (-1)
#   in: before a count, ahead or back         later: after a count, ahead or back
#   from: between a count and a day           the: makes the number after it a day of the month
#   glue: means nothing inside a date         past: shows that the sentence may be about the past
#   since: between a day and a count          for: makes a count a length of stay
#   other: only looks like a date             weeks_on: after a day, that many weeks later
_TABLES = {
    "en": """
        day: yesterday,last_night=-1 today,tonight,this_morning,this_afternoon,this_evening=0 tomorrow,tmrw=1
        month: january,jan=1 february,feb=2 march,mar=3 april,apr=4 may=5 june,jun=6 july,jul=7 august,aug=8
        month: september,sept,sep=9 october,oct=10 november,nov=11 december,dec=12
        weekday: monday,mon=0 tuesday,tues,tue=1 wednesday,weds=2 thursday,thurs,thu=3 friday,fri=4
        weekday: saturday=5 sunday=6
        unit: minute,minutes,min,mins=minute hour,hours=hour day,days=day week,weeks,weekend=week
        unit: month,months=month year,years=year
        shift: this,current=0 next,following=1 last,previous=-1
        coming: coming,this_coming,upcoming,this_upcoming=1 past,this_past=-1
        in: in=1
        later: later,from_now=1 ago=-1
        from: after,from=1 before=-1
        one: a,an
        for: for
        the: the
        glue: of,on,day_of
        past: was,were,did,had,since,paid,bought,ordered,placed,sent,arrived,received,happened,born,charged
    """,
    "de": """
        day: vorgestern=-2 gestern,gestern_morgen=-1 heute,heute_morgen=0 morgen=1 übermorgen=2
        weekday: sonnabend=5
        month: jänner=1
        unit: minute,minuten=minute stunde,stunden=hour tag,tage,tagen=day woche,wochen=week
        unit: monat,monats,monate,monaten=month jahr,jahres,jahre,jahren=year
        shift: diese,diesen,dieser,diesem,dieses=0 nächste,nächsten,nächster,nächstes=1
        shift: übernächste,übernächsten,übernächster=2 letzte,letzten,letzter,letztes,vorige,vorigen=-1
        shift: vorletzte,vorletzten,vorletzter=-2
        coming: kommende,kommenden,kommender=1 vergangene,vergangenen,vergangener=-1
        in: in=1 vor=-1
        later: später=1
        from: nach,ab=1
        the: am,den,dem,zum,vom,der
        glue: des,im
        past: war,waren,hatte,wurde,seit,vom,bestellt,bezahlt,gekauft,geboren,erhalten
        other: guten_morgen,am_morgen,jeden_morgen
    """,
    "nl": """
        day: eergisteren=-2 gisteren,gisteravond=-1 vandaag,vanavond,vanmiddag,vanochtend,vanmorgen=0
        day: morgen,morgenochtend,morgenmiddag,morgenavond=1 overmorgen=2
        unit: minuut,minuten=minute uur=hour dag,dagen=day week,weken=week maand,maanden=month jaar,jaren=year
        shift: deze,dit=0 volgende,volgend=1 vorige,vorig=-1
        coming: komende,aankomende,aanstaande,deze_komende,deze_aankomende=1 afgelopen,deze_afgelopen=-1
        in: over,in=1
        later: later=1 geleden=-1
        from: na,vanaf=1 voor=-1
        the: de
        glue: van,op,het
        past: was,waren,had,werd,sinds,besteld,betaald,gekocht,geboren,ontvangen
        other: goede_morgen
    """,
    "fr": """
        day: avant-hier,avant_hier=-2 hier=-1 aujourd'hui,ce_soir,ce_matin,cet_après-midi=0 demain=1
        day: après-demain,après_demain=2
        unit: minute,minutes=minute heure,heures=hour jour,jours=day semaine,semaines=week mois=month
        unit: an,ans,année,années=year
        shift: ce,cette=0 prochain,prochaine,suivant,suivante=1 dernier,dernière,passé,passée=-1
        in: dans,d'ici=1 il_y_a=-1
        later: plus_tard=1
        weeks_on: en_huit=1 en_quinze=2
        from: après,à_partir=1 avant=-1
        the: le,du,au
        glue: de,la,l',d'
        past: était,étais,avait,depuis,commandé,payé,acheté,reçu
    """,
    "es": """
        day: anteayer,antier,antes_de_ayer=-2 ayer,anoche=-1 hoy,esta_mañana,esta_tarde,esta_noche=0
        day: mañana=1 pasado_mañana=2
        unit: minuto,minutos=minute hora,horas=hour día,días=day semana,semanas=week mes,meses=month año,años=year
        shift: este,esta=0 próximo,próxima,siguiente,que_viene=1 pasado,pasada,anterior,último=-1
        coming: este_próximo=1 este_pasado=-1
        in: en,dentro_de=1 hace=-1
        later: más_tarde=1 atrás=-1
        from: después,desde,a_partir=1 antes=-1
        the: el,el_día,del,al
        glue: de,la
        past: fue,era,estaba,estuve,desde,pedí,pagué,compré,nací,recibí
        other: la_mañana
    """,
    "pt": """
        day: anteontem=-2 ontem=-1 hoje,esta_noite,esta_tarde,esta_manhã=0 amanhã=1 depois_de_amanhã=2
        weekday: segunda,segunda_feira=0 terça,terça_feira=1 quarta,quarta_feira=2 quinta,quinta_feira=3
        weekday: sexta,sexta_feira=4
        unit: minuto,minutos=minute hora,horas=hour dia,dias=day semana,semanas=week mês,meses=month ano,anos=year
        shift: este,esta,neste,nesta,deste,desta=0 próximo,próxima,seguinte,que_vem=1
        shift: passado,passada,último,última=-1
        in: em,daqui_a,dentro_de=1 há,faz=-1
        later: mais_tarde=1 atrás=-1
        from: depois,após,a_partir=1 antes=-1
        the: no_dia,o_dia
        glue: de,do,da,na,no
        past: foi,era,estava,desde,pedi,paguei,comprei,nasci,recebi,feita,feito
    """,
    "it": """
        day: l'altro_ieri,altroieri,ieri_l'altro=-2 ieri=-1 oggi,stasera,stamattina,stanotte=0
        day: domani,domattina=1 dopodomani,dopo_domani=2
        unit: minuto,minuti=minute ora,ore=hour giorno,giorni=day settimana,settimane=week mese,mesi=month
        unit: anno,anni=year
        shift: questo,questa,quest'=0 prossimo,prossima=1 scorso,scorsa,passato,passata=-1
        in: tra,fra=1
        later: fa=-1
        from: dopo,da=1 prima_di=-1
        the: il,l',dal,al,del
        glue: di,della,la
        past: era,ero,stato,dal,ordinato,pagato,comprato,nato,nata,ricevuto
    """,
    "ja": """
        day: 一昨日,おととい=-2 昨日,きのう,昨夜=-1 今日,本日,きょう,今夜,今晩,今朝=0 明日,あした=1
        day: 明後日,あさって=2 明々後日,しあさって=3
        weekday: 月曜日,月曜=0 火曜日,火曜=1 水曜日,水曜=2 木曜日,木曜=3 金曜日,金曜=4 土曜日,土曜=5 日曜日,日曜=6
        unit: 分=minute 時間=hour 日,日間=day 週,週間=week 月,か月,ヶ月,カ月,ヵ月=month 年=year
        shift: 今,この=0 来,翌,次の=1 再来=2 先,去,昨,前の=-1 先々=-2
        coming: 今度の=1 この前の=-1
        later: 後=1 前=-1
        since: から
        glue: の
        past: ました,でした,だった
    """,
    "zh": """
        day: 大前天=-3 前天=-2 昨天,昨日,昨晚=-1 今天,今日,今晚,今早=0 明天,明日,明晚,明早=1 后天,後天=2 大后天,大後天=3
        unit: 分钟,分鐘=minute 小时,小時=hour 天,日,号,號=day 周,週,星期,礼拜,禮拜=week 月=month 年=year
        shift: 这,這,本,今=0 下,明=1 下下=2 上,去=-1 上上=-2
        later: 后,後,以后,以後,之后,之後=1 前,以前,之前=-1
        glue: 的,个,個
        past: 了,过,過
    """,
}
_CHINESE_WEEKS = ("周", "週", "星期", "礼拜", "禮拜")


class Vocabulary(NamedTuple):
    """`words` gives each word's row and value, and `pattern` finds the longest word at a place."""

    words: dict[str, tuple[str, str]]
    pattern: re.Pattern[str]
    #: The order of day, month and year in digits, such as "dmy". Empty where it is not known.
    order: str


def plain(text: str) -> str:
    """Text in the form that the vocabulary has."""
    return without_accents(fold(text))


@functools.lru_cache(maxsize=256)
def vocabulary_for(locale: str | None) -> Vocabulary:
    language, data = language_of(locale), locale_data(locale)
    # English months turn up in every language: "23-Sep-2026".
    rows = [row for row in table_rows(_TABLES["en"]) if row[0] == "month"]
    order = ""
    if data is not None:
        order = "".join(dict.fromkeys(re.findall("[dmy]", data.date_formats["short"].pattern.lower())))
    if data is not None and language not in ("en", "ja", "zh"):
        for context in ("format", "stand-alone"):
            for width in ("abbreviated", "wide"):
                rows += [("month", name, str(n)) for n, name in data.months[context][width].items()]
            rows += [("weekday", name, str(n)) for n, name in data.days[context]["wide"].items()]
    if language == "zh":
        days = [*enumerate("一二三四五六日"), (6, "天")]
        rows += [("weekday", week + day, str(n)) for week in _CHINESE_WEEKS for n, day in days]
    rows += table_rows(_TABLES.get(language, ""))
    words = {plain(word).rstrip("."): (row, value) for row, word, value in rows}
    ordered = sorted(words, key=len, reverse=True)
    # A word ends where its letters do, unless it is elided or its script has no spaces.
    pattern = rf"(?:{'|'.join(map(re.escape, ordered))})(?:(?<=['{UNSPACED}])|(?![^\W\d{UNSPACED}]))"
    return Vocabulary(words, re.compile(pattern), order)
