"""Writes the files that `checker` reads."""


class Evidence:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def note(self, file, *rows):
        """In one write, since threads and commands add to the same files."""
        text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
        with open(self.folder / file, "ab", buffering=0) as journal:
            journal.write(text.encode())
