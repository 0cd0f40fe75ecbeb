"""Each language's words for a short answer: yes, no, giving up, and words that only frame a value."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable

from argi_actions.language._calendar_words import plain
from argi_actions.language._locales import language_of
from argi_actions.language._number_words import table_rows
from argi_actions.language._pieces import UNSPACED

# The rows, whose form is that of the number words:
#   opening: may come before "never mind"      thanks, please: may come before or after any answer
#   give_up, let_stand: whole replies          last: the last of a list
#   option: names an entry of a list           how_many: the word after it is what a question counts
#   when: makes a number after it a time       money: shows that a question asks for an amount
#   request: opens an answer that is put as a polite question
#   people: words for a head count             filler: frames a value, and never changes it
# A filler must not deny, compare, add or bound: "not", "more", "another", "until" and "about" are none.
_TABLES = {
    "en": """
        yes: yes,y,yeah,yep,true
        no: no,n,nope,false
        please: please,pls
        thanks: thanks,thank_you
        last: last
        when: at,on,in,the
        money: amount,price,cost,total,budget,refund,yen,yuan
        option: option,number,choice,one,#
        how_many: how_many,number_of,amount_of
        people: people,person,persons,guests,guest,travelers,travellers,passengers,riders,party,of_us
        people: seats,seat,tickets,ticket
        filler: i,i'd,i'm,i'll,we,we'd,we're,we'll,it,it's,that,that's,that'll,there,there's,me,us,my,our
        filler: a,an,the,is,are,am,be,will,would,should,like,love,want,need,prefer,make,use,take,pick,choose
        filler: for,on,at,in,of,to,as,with,just,only,exactly,ok,okay,sure,well,oh,um,then,let's,do,go,say
        filler: fine,good,great,perfect,works,work,best,try,put,set,have,has,book,if_possible,in_total
        filler: looking_for,look_in,look_up,look_for,search_for,find,check,something,see,see_if_you_can
        filler: plan_on,planning_on,planning_to,booking,reserve,reservation,appointment,travel,fly,flying,send
        request: can_you,could_you,can_we,could_we
    """,
    "de": """
        yes: ja,j,jawohl,genau,ja_genau,richtig,stimmt
        no: nein,nee,nö
        please: bitte,gern,gerne
        thanks: danke,vielen_dank,danke_schön
        opening: ach,ok,okay,nein,dann,also
        give_up: vergiss_es,vergessen_sie_es,abbrechen,abbruch,stopp,lass_es,lieber_nicht,doch_nicht,egal
        let_stand: vergiss_es,egal,lass_es_so,so_lassen,schon_gut,passt,in_ordnung,ok
        money: betrag,preis,summe
        when: am,um,der,den
        last: letzte,letzten,letzter,letztes
        option: nummer,nr,option
        how_many: wie_viele,wieviele,wie_viel,anzahl,anzahl_der
        people: personen,person,leute,gäste,plätze,reisende
        filler: ich,wir,es,das,der,die,den,ist,sind,wäre,wären,für,am,um,mit,nur,genau,dann,also,ok,nehme,nimm
        filler: möchte,möchten,hätte,hätten,brauche,brauchen,will,passt,gut,insgesamt,sagen_wir,mein,meine
    """,
    "nl": """
        yes: ja,j,jawel,klopt
        no: nee,neen
        please: alsjeblieft,alstublieft,graag,aub
        thanks: bedankt,dank_je,dank_u,dank_je_wel
        opening: ach,ok,oké,nee,dan
        give_up: laat_maar,laat_maar_zitten,vergeet_het,annuleren,annuleer,stop,toch_niet
        let_stand: laat_maar,laat_het_zo,prima,ok,oké
        last: laatste
        money: bedrag,prijs
        when: op,om,de
        option: nummer,nr,optie
        how_many: hoeveel,aantal
        people: personen,persoon,mensen,gasten,plaatsen,reizigers
        filler: ik,we,wij,het,dat,de,is,zijn,op,om,met,maar,precies,dan,ok,wil,willen,neem,doe,goed,mijn
    """,
    "fr": """
        yes: oui,o,ouais,exact
        no: non
        please: s'il_vous_plaît,s'il_te_plaît,svp,stp
        thanks: merci,merci_beaucoup
        opening: oh,ok,non,bon,alors,finalement
        give_up: laisse_tomber,laissez_tomber,annuler,annule,annulez,oublie,oubliez,stop,tant_pis
        let_stand: laisse_tomber,laissez_tomber,tant_pis,laissez_comme_ça,laisse_comme_ça,d'accord,ok
        money: montant,prix,somme
        when: à,le
        last: dernier,dernière
        option: numéro,option,choix
        how_many: combien_de,nombre_de
        people: personnes,personne,invités,places,couverts,voyageurs
        filler: je,nous,on,ce,c'est,ça,le,la,les,est,sommes,sera,serons,pour,à,avec,juste,seulement,alors,ok
        filler: veux,voudrais,prends,disons,mon,ma,il_y_a
    """,
    "es": """
        yes: sí,s,claro,correcto
        no: no
        please: por_favor
        thanks: gracias,muchas_gracias
        opening: ah,ok,no,bueno,mejor,pues
        give_up: olvídalo,olvídelo,déjalo,cancelar,cancela,cancélalo,da_igual,no_importa,mejor_no
        let_stand: olvídalo,déjalo,déjalo_así,da_igual,no_importa,está_bien,vale,ok
        last: último,última
        money: importe,monto,precio
        when: a,el,la,las
        option: número,opción
        how_many: cuántos,cuántas,número_de
        people: personas,persona,invitados,huéspedes,plazas,comensales,viajeros
        filler: yo,el,la,los,las,es,son,somos,será,serán,seremos,para,a,con,solo,pues,vale,ok,quiero,quisiera
        filler: necesito,prefiero,mi
    """,
    "pt": """
        yes: sim,s,claro,isso
        no: não
        please: por_favor,se_faz_favor
        thanks: obrigado,obrigada
        opening: ah,ok,não,bom,então
        give_up: esquece,esqueça,deixa_pra_lá,deixa_para_lá,cancelar,cancela,cancele,desisto
        let_stand: esquece,deixa_pra_lá,deixa_assim,deixe_assim,tudo_bem,está_bem,ok
        last: último,última
        money: valor,preço,quantia
        when: às,no,na
        option: número,opção
        how_many: quantos,quantas,número_de
        people: pessoas,pessoa,convidados,hóspedes,lugares,viajantes
        filler: eu,o,a,os,as,é,são,somos,será,serão,para,pra,no,na,com,só,apenas,então,ok,quero,queria,prefiro
        filler: preciso_de,meu,minha,pode_ser
    """,
    "it": """
        yes: sì,s,certo,esatto
        no: no
        please: per_favore,per_piacere
        thanks: grazie,grazie_mille
        opening: ah,ok,no,beh,allora
        give_up: lascia_stare,lascia_perdere,lasci_stare,annulla,annullare,non_importa,fa_niente
        let_stand: lascia_stare,lascia_così,non_importa,fa_niente,va_bene,ok
        last: ultimo,ultima,l'ultimo,l'ultima
        money: importo,prezzo
        when: il,le,in
        option: numero,opzione
        how_many: quanti,quante,numero_di
        people: persone,persona,ospiti,posti,coperti,viaggiatori
        filler: io,il,lo,la,le,è,sono,siamo,saremo,per,a,in,con,solo,allora,ok,voglio,vorrei,prendo,mio,mia
    """,
    "ja": """
        yes: はい,ええ,うん,そうです,はいそうです
        no: いいえ,いえ,いや,違います
        please: お願いします,おねがいします,ください
        thanks: ありがとう,ありがとうございます
        opening: やっぱり,やはり,もう,じゃあ,いいえ
        give_up: やめます,やめて,やめる,やめておきます,キャンセル,キャンセルして,キャンセルします,取り消して,中止
        let_stand: そのままで,そのままでいいです,そのままにして,大丈夫です,わかりました
        last: 最後
        option: 番目,番,つ目,第,もの,方
        first: 最初
        how_many: 何
        money: 金額,いくら,値段,価格
        people: 人,名,名様,人数,席
        filler: です,で,に,を,は,が,の,にします,にして,します,では,じゃあ,つ,個,全部で,いいです,になります
    """,
    "zh": """
        yes: 是,是的,对,對,对的,好,好的,可以,行,嗯,没错
        no: 不,不是,否,不对,不對,不要
        please: 请,請
        thanks: 谢谢,謝謝
        opening: 那,那就,还是,不
        give_up: 算了,算了吧,取消,取消吧,不用了,不要了
        let_stand: 算了,算了吧,就这样,就这样吧,不改了,保持不变,好的
        last: 最后一个,最後一個,最后
        option: 第,号,號,选项,项
        how_many: 几,幾,多少
        money: 金额,金額,钱,錢,价格
        people: 人,位,名,人数,客人
        filler: 我,我们,我們,要,想,是,就,吧,的,个,個,一共,总共,选,選,在,有
    """,
}
_ENGLISH_OPENING = r"(?:(?:oh|ok|okay|no|actually|just|please|then) )*"
_ENGLISH_REPLIES = {
    "give_up": (
        r"never ?mind|nvm|(?:forget|cancel|scrap|drop|stop|abort)(?: about)?(?: it| that| this| everything)?"
        r"|i (?:won't|will not|don't want to|would rather not) (?:give|say|tell|share)(?: you)?(?: it| that)?"
        r"|i give up|i changed my mind|don't bother"
    ),
    "let_stand": (
        r"(?:never ?mind|nvm|forget (?:it|that)|(?:keep|leave) (?:it|that)(?: as it (?:is|was)| as is)?"
        r"|ok|okay|fine|that's fine)(?: then)?"
    ),
}


def any_word(words: Iterable[str]) -> str:
    """A pattern for the longest of these words, where it stands whole."""
    listed = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    edge = rf"[^\W{UNSPACED}]"
    return rf"(?:(?=[{UNSPACED}#])|(?<!{edge}|'))(?:{listed})(?:(?<=[{UNSPACED}#])|(?!{edge}|'))"


class AnswerWords:
    """One language's words, in `plain` form."""

    def __init__(self, language: str) -> None:
        self._rows: dict[str, list[str]] = defaultdict(list)
        for row, word, _ in table_rows(_TABLES.get(language, "")):
            self._rows[row].append(plain(word))
        # An English yes is understood anywhere. An English "no" is the Portuguese "in the", but not alone.
        self._rows["yes"] += ["yes", "true"]
        self._rows["no"] += ["no", "false"]

    def pattern(self, *rows: str) -> str:
        return any_word(word for row in rows for word in self._rows.get(row, ()))

    def mentions(self, row: str, text: str) -> bool:
        """Whether `text` has a word of this row. The app's own text may be English in any locale."""
        return any(re.search(words.pattern(row), text) for words in (self, answer_words(None)))

    def _bare(self, text: str) -> str:
        """Without punctuation, and without "please" or "thanks" at the end."""
        words = " ".join(re.sub(r"[,.!¡。、]", " ", plain(text)).split())
        return re.sub(rf" ?{self.pattern('please', 'thanks')}$", "", words)

    def truth(self, text: str) -> bool | None:
        """Whether all of `text` is a yes or a no."""
        bare = self._bare(text)
        return True if bare in self._rows["yes"] else False if bare in self._rows["no"] else None

    def opens_with(self, truth: bool, turns: Iterable[str]) -> bool:
        """Whether a turn has this yes or no as a clause of its own. Inside one, "si" is as likely to be "if"."""
        return any(self.truth(clause) is truth for turn in turns for clause in re.split(r"[,.!。、，]", turn))

    def says(self, reply: str, text: str) -> bool:
        """Whether all of `text` is a "give_up" or a "let_stand" reply, in this language or in English."""
        own = rf"(?:{self.pattern('opening', 'please')} ?)*{self.pattern(reply)}"
        return bool(re.fullmatch(rf"{own}|{_ENGLISH_OPENING}(?:{_ENGLISH_REPLIES[reply]})", self._bare(text)))


@functools.lru_cache(maxsize=256)
def answer_words(locale: str | None) -> AnswerWords:
    return AnswerWords(language_of(locale))
