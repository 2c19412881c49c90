"""Follows one Markdown page from top to bottom, in the current folder, as a reader would.

python tests/run_page.py PAGE
"""

import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

from markdown_it import MarkdownIt

# YAML names its file in an opening comment. JSON has no comments, so its fence does.
FILE_NAME = re.compile(r'yaml\n# *([\w./-]+\.ya?ml) *\n|jsonl? title="(.+)"\n')
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# Whatever comes before it on the line installs it, which the packaging tests cover.
STALWART = re.compile(r"(?:^|&& )(?:\S*/)?(stalwart(?: .*)?)$", re.DOTALL)
STATUS = re.compile(r"# exits (\d+)$")


def write_file(fence, text):
    if named := FILE_NAME.match(f"{fence}\n{text}"):
        file = Path(named[1] or named[2])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")


def appears(shown, printed):
    """Say whether these lines were printed one after another, spacing aside. `…` stands for what was left out."""

    def lines(text):
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]

    pattern = "".join(
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r"\n" for line in lines(shown)
    )
    return re.search(f"^{pattern}", "".join(f"{line}\n" for line in lines(printed)), re.MULTILINE) is not None


def run_commands(text, where):
    for line, shown in COMMAND.findall(text):
        if not (command := STALWART.search(line)):
            continue
        done = subprocess.run(
            command[1], shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", check=False
        )
        expected = int(status[1]) if (status := STATUS.search(line)) else 0
        if done.returncode != expected:
            sys.exit(f"{where}: `{line}` exits {done.returncode}, not {expected} (say `# exits N`):\n{done.stdout}")
        if not appears(shown, done.stdout):
            sys.exit(f"{where}: `{line}` does not print what the page shows. It prints:\n{done.stdout}")


def follow(page):
    # Dataclasses and type hints look their module up by name.
    namespace = sys.modules["page"] = ModuleType("page")
    for block in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        language = block.info.partition(" ")[0] if block.type == "fence" else None
        if language == "python":
            # The padding makes a traceback name the page's own line.
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), vars(namespace))
        elif language in ("yaml", "json", "jsonl"):
            write_file(block.info, block.content)
        elif language == "console":
            run_commands(block.content, f"{page}:{block.map[0] + 1}")


if __name__ == "__main__":
    follow(Path(sys.argv[1]))
