"""The Hub, from the page."""

import gc
import secrets
import time
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.app.driving import rewrite, unfold
from upmt_hf.app import limits


def ask_hub(page, button, token):
    page.get_by_label("Your token").fill(token)
    page.get_by_role("button", name=button).click()
    assert page.get_by_label("Your token").input_value() == ""


@pytest.fixture
def note(page):
    """Where the page tells of the Hub, whose form is open and names a repository."""
    unfold(page, "Save or load a profile")
    page.get_by_label("On the Hugging Face Hub").fill("user/taste")
    return page.locator("#profile-notes")


@pytest.mark.filterwarnings("ignore:.*stays private")
def test_the_page_says_what_became_of_a_push_and_loads_it_back(page, note, hub):
    ask_hub(page, "Push to the Hub", hub.token)
    expect(note).to_have_text(f"Pushed to {hub.url}/user/taste, which is private.")
    ask_hub(page, "Push to the Hub", "hf_mistyped")
    expect(note).to_contain_text("refused the token")
    expect(note).not_to_contain_text("Pushed")
    page.get_by_label("Push it as public").check()
    ask_hub(page, "Push to the Hub", hub.token)
    expect(note.locator(".problem")).to_contain_text("stays private")
    ask_hub(page, "Load from the Hub", "")
    expect(note).to_contain_text("needs a token: enter yours in the box")
    ask_hub(page, "Load from the Hub", hub.token)
    expect(page.locator("#favorites h3")).to_have_text("user/taste")
    rewrite(page)


def test_stalled_pushes_hold_up_no_rewrite(page, note, hub, visitor):
    hub.hang()
    for _ in range(limits.HUB_CALLS + 1):
        ask_hub(page, "Push to the Hub", hub.token)
    expect(note).to_contain_text("waiting on the Hub")
    rewrite(page)
    assert visitor().predict(api_name="/transfer", takes=1, instant=True)
    assert len(hub.requests) == limits.HUB_CALLS
    hub.released.set()


def holders(text):
    """Texts in this process that contain `text` and more."""
    gc.collect()
    found = gc.get_referents(*gc.get_objects())
    found += gc.get_referents(*(each for each in found if type(each) in (dict, tuple) and not gc.is_tracked(each)))
    needles = {str: text, bytes: text.encode()}
    return [each for each in found if type(each) in needles and needles[type(each)] in each and len(each) > len(text)]


def test_the_server_holds_no_token_after_a_request(server, hub):
    def post(path, data=""):
        with urllib.request.urlopen(server.local_url + path, data.encode()) as answer:
            return answer.read().decode()

    visit, secret = post("visits"), secrets.token_hex()
    for command in ("push", "load"):
        post(f"visits/{visit}/hub/{command}", f"repo_id=user/taste&token=hf_{secret}")
    assert len(hub.requests) >= 2
    for _ in range(20):  # the server lets go of a request just after it has answered
        if not holders(secret):
            break
        time.sleep(0.2)
    assert not holders(secret)
    kept = [{"token": f"hf_{secret}"}]
    assert holders(secret) == [kept[0]["token"]]
