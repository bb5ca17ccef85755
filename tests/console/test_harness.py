"""The checks that the other tests rely on can fail."""

import pytest

from tests.console.visiting import Visits, check_accessible
from tests.support.site import until
from tests.support.web import Web


def test_a_script_error_a_broken_policy_and_a_nameless_button_are_noticed(browser, tmp_path):
    visits = Visits(browser)
    with Web(tmp_path) as web:
        page = visits.open(web, "/signin", role=None)
        check_accessible(page)
        assert not visits.faults
        page.evaluate("""() => {
            setTimeout(() => { throw new Error("broken") });
            document.body.insertAdjacentHTML("beforeend", "<button style='color: red'></button>");
        }""")
        with pytest.raises(AssertionError, match="button-name"):
            check_accessible(page)
        until(lambda: page.title() and len(visits.faults) == 2)
        visits.close()
    assert "broken" in str(visits.faults)
    assert "Content Security Policy" in str(visits.faults)
