"""Host names: well-known ones, and made-up ones that attacks and ordinary work draw alike."""

from __future__ import annotations

import string

from wirewren.daemon.synthetic.dice import Dice

LETTERS, HEX = string.ascii_lowercase, "0123456789abcdef"
BASE32, BASE36 = LETTERS + "234567", LETTERS + string.digits
BASE64 = string.ascii_letters + string.digits + "-_"

# What programs talk to unasked.
PLATFORMS = """
google.com googleapis.com gstatic.com microsoft.com windowsupdate.com office.com office365.com
live.com msftconnecttest.com microsoftonline.com bing.com msn.com skype.com apple.com icloud.com
mozilla.org mozilla.com firefox.com ubuntu.com debian.org dropbox.com slack.com zoom.us adobe.com
spotify.com whatsapp.net facebook.com discord.com steampowered.com amazon.com amazonaws.com
digicert.com nvidia.com avast.com mcafee.com kaspersky.com grammarly.com webex.com github.com
sentry.io datadoghq.com newrelic.com teamviewer.com samsung.com dell.com hp.com lenovo.com
""".split()
POPULAR = PLATFORMS + """
youtube.com ytimg.com googlevideo.com googleusercontent.com doubleclick.net google-analytics.com
googletagmanager.com googlesyndication.com gmail.com fbcdn.net instagram.com twitter.com twimg.com
x.com linkedin.com licdn.com wikipedia.org wikimedia.org reddit.com redd.it yahoo.com yimg.com
netflix.com nflxvideo.net twitch.tv tiktok.com pinterest.com tumblr.com vimeo.com imgur.com
ebay.com paypal.com etsy.com walmart.com aliexpress.com alibaba.com booking.com airbnb.com
tripadvisor.com expedia.com uber.com shopify.com stripe.com cloudflare.com akamai.net akamaihd.net
fastly.net jsdelivr.net unpkg.com jquery.com wordpress.com wordpress.org wp.com gravatar.com
medium.com quora.com stackoverflow.com stackexchange.com gitlab.com bitbucket.org atlassian.com
docker.com npmjs.com pypi.org python.org oracle.com ibm.com intel.com cisco.com salesforce.com
zendesk.com hubspot.com mailchimp.com okta.com box.com notion.so canva.com figma.com trello.com
nytimes.com cnn.com bbc.co.uk bbc.com theguardian.com reuters.com bloomberg.com forbes.com
washingtonpost.com wsj.com espn.com weather.com imdb.com spiegel.de lemonde.fr baidu.com qq.com
yandex.ru vk.com naver.com rakuten.co.jp duckduckgo.com archive.org criteo.com taboola.com
outbrain.com adnxs.com scorecardresearch.com hotjar.com soundcloud.com telegram.org indeed.com
""".split()  # fmt: skip
DYNAMIC_DNS = """
duckdns.org ddns.net no-ip.org hopto.org zapto.org dyndns.org mooo.com dynu.net sytes.net myftp.biz
""".split()
WORDS = """
able account air alpha amber anchor apple arrow atlas autumn bank basic bay bear bell best bird
black blue board book box branch bread bridge bright brook build cable camp care castle cedar
center chain check city class clean clear cloud coast code copper corner craft cross crown daily
data deep delta design desk direct door dream drive eagle early earth east edge energy engine
express fair family farm fast field fire first fish flat flow forest form fox free fresh friend
front garden gate glass global gold grand green grid ground group guard guide harbor health heart
high hill home horse house idea iron island journey key kitchen lake land leaf learn letter level
life light line link lion local logic machine main maple market master media metal micro mill mind
mobile money moon morning mountain music nation nature net news night north number oak ocean office
open orange paper park path people photo pilot pine pixel place plan plant point power press prime
print pure quick radio rain ready red report right river road rock room round safe sand school sea
secure sense service shadow sharp shop side signal silver simple sky smart snow soft solar sound
south space spark spring square star state station steel stone store storm stream street strong
studio summer sun supply system table team tech tiger time tool tower town track trade travel tree
true trust union valley value view village vision voice wall watch water wave west wheel white wild
wind window winter wire wolf wood work world yellow young zone
""".split()
SUFFIXES = """
com com com com com com com com net net org org io info de co.uk ru cn fr nl biz xyz top co eu
com.br in online site cc tv me app cloud
""".split()
_HOSTS = """
www www www api api cdn static app update updates mail login img assets portal sync events status
telemetry config client push data edge files media secure support download
""".split()


def pronounceable(dice: Dice, length: int) -> str:
    sounds, first = ("bcdfghjklmnprstvwz", "aeiouy"), dice.randrange(2)
    return "".join(dice.choice(sounds[(first + place) % 2]) for place in range(length))


def rare_domain(dice: Dice) -> str:
    """Return a domain that few have heard of: words, a coined brand, or initials."""
    draw = dice.random()
    if draw < 0.6:
        label = dice.choice(("", "", "", "-")).join(dice.sample(WORDS, dice.choice((2, 2, 2, 3))))
    elif draw < 0.8:
        label = pronounceable(dice, dice.randint(5, 10))
    elif draw < 0.93:
        label = dice.text(LETTERS, dice.randint(2, 4)) + dice.choice(WORDS)
    else:
        label = dice.text(BASE36, dice.randint(4, 9))
    return f"{label}{dice.count(1, 365) if dice.chance(0.07) else ''}.{dice.choice(SUFFIXES)}"


def host_in(dice: Dice, domain: str) -> str:
    draw = dice.random()
    if draw < 0.2:
        return domain
    if draw < 0.8:
        return f"{dice.choice(_HOSTS)}.{domain}"
    region = dice.choice(("eu", "us", "eu-west-", "us-east-", "prod", "v", "s"))
    return f"{dice.choice(_HOSTS)}.{region}{dice.count(1, 20)}.{domain}"


def rare_name(dice: Dice) -> str:
    return host_in(dice, rare_domain(dice))


def platform_name(dice: Dice) -> str:
    return host_in(dice, dice.choice(PLATFORMS))


def dynamic_name(dice: Dice) -> str:
    return f"{rare_domain(dice).partition('.')[0]}.{dice.choice(DYNAMIC_DNS)}"


def local_domain(dice: Dice) -> str:
    """Return a site's own search suffix."""
    word = dice.choice(WORDS)
    own = f"{dice.choice(('corp', 'ad', 'office'))}.{rare_domain(dice)}"
    return dice.choice(
        ("lan", "home", "localdomain", f"{word}.local", f"{word}.internal", own, own)
    )


def url_path(dice: Dice) -> str:
    ending = dice.choice(("", "", "/", ".php", ".html", ".js", ".aspx", ".json"))
    return "/" + "/".join(dice.sample(WORDS, dice.count(1, 3))) + ending


def account(dice: Dice) -> str:
    return pronounceable(dice, dice.randint(4, 10))


def password(dice: Dice) -> str:
    return f"{dice.choice(WORDS)}{dice.text(BASE36, dice.randint(2, 8))}"
