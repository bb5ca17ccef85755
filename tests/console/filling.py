"""Works a page by the words that a user sees on it."""


def press(part, name):
    part.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def type_in(part, **values):
    for label, value in values.items():
        part.get_by_role("textbox", name=label.replace("_", " "), exact=True).first.fill(str(value))


def choose(part, label, value):
    part.get_by_role("combobox", name=label, exact=True).first.select_option(value)
