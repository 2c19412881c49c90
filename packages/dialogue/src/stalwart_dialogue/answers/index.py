"""The source index: the passages of some documents, cut into sentences and ready to search."""

import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path

import msgspec
import numpy as np

from stalwart_agents.errors import Location, UsageError
from stalwart_agents.files import StrPath
from stalwart_agents.language import get_language
from stalwart_dialogue.answers.documents import Passage, files_in, plain_passages, read_document
from stalwart_dialogue.answers.errors import SourceError
from stalwart_dialogue.answers.ranking import Lists, Numbers, Ranker
from stalwart_dialogue.answers.terms import ANALYSIS, analyser_of
from stalwart_dialogue.prose.sentences import sentences

FORMAT, VERSION = "stalwart-sources", 1
MAX_INDEX_BYTES = 1 << 30
#: A longer paragraph is cut between sentences, so that a citation points at something a person can read.
MAX_PASSAGE = 4_000

_AGAIN = "run `stalwart sources build` again"


class _Analysed(msgspec.Struct):
    """What is worked out from the passages. Each `bytes` is an array of little-endian 32-bit integers."""

    analysis: str
    vocabulary: list[str]
    #: For each sentence, its passage, and its start and end there.
    places: bytes
    sentence_terms: bytes
    sentence_starts: bytes
    heading_terms: bytes
    heading_starts: bytes
    #: Of the passages, so that one which was edited by hand is read afresh. The first release stored none.
    checksum: int | None = None


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Stored(_Header):
    language: str = "en"
    passages: list[Passage] = []
    cache: _Analysed | None = None


def _array(stored: bytes) -> Numbers:
    return np.frombuffer(stored, "<i4")


def _packed(numbers: Iterable[int]) -> bytes:
    return np.fromiter(numbers, "<i4").tobytes()


class SourceIndex:
    """Get one from `build`, `from_texts` or `load`. It never changes, so any number of threads can search it."""

    def __init__(self, passages: list[Passage], language: str, analysed: _Analysed | None = None) -> None:
        self.language = get_language(language)
        self.passages = passages if analysed else [piece for passage in passages for piece in self._cut(passage)]
        self._analysed = analysed or self._analyse()
        self._places = _array(self._analysed.places).reshape(-1, 3)
        if not len(self._places):
            raise SourceError("the documents hold no text: give at least one that does")

    def __len__(self) -> int:
        """The number of sentences."""
        return len(self._places)

    @classmethod
    def build(
        cls,
        paths: StrPath | Iterable[StrPath],
        *,
        language: str = "en",
        progress: Callable[[int, int, str], object] | None = None,
    ) -> "SourceIndex":
        """Read files and folders. Before each file, `progress` gets how many are done, the total, and its name."""
        get_language(language)
        files = files_in([paths] if isinstance(paths, str | os.PathLike) else paths)
        passages: list[Passage] = []
        for done, file in enumerate(files):
            if progress:
                progress(done, len(files), str(file))
            passages += read_document(file)
        return cls(passages, language)

    @classmethod
    def from_texts(cls, texts: Mapping[str, str], *, language: str = "en") -> "SourceIndex":
        """Index plain texts, each under the name by which it is cited."""
        if not isinstance(texts, Mapping) or not all(isinstance(each, str) for each in chain(*texts.items())):
            raise UsageError("`from_texts` takes a mapping from each source's name to its text")
        clean = ([each.encode(errors="replace").decode() for each in pair] for pair in texts.items())
        return cls([passage for name, text in clean for passage in plain_passages(text, name)], language)

    @classmethod
    def load(cls, path: StrPath) -> "SourceIndex":
        at = Location(str(path))
        try:
            if Path(path).stat().st_size > MAX_INDEX_BYTES:
                raise SourceError("is larger than the limit of 1 GB: index fewer documents", at)
            content = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
            header = msgspec.json.decode(content, type=_Header)
            if header.format != FORMAT:
                raise SourceError("is not a source index: make one with `stalwart sources build`", at)
            if header.version != VERSION:
                raise SourceError(
                    f"has version {header.version}, and this release reads {VERSION}: upgrade Stalwart", at
                )
            stored = msgspec.json.decode(content, type=_Stored)
            fresh = stored.cache and stored.cache.analysis == ANALYSIS and _is_whole(stored.cache, stored.passages)
            return cls(stored.passages, stored.language, stored.cache if fresh else None)
        except OSError as cause:
            raise SourceError(f"cannot be read ({cause.strerror}): check the path, or {_AGAIN}", at) from None
        except (ValueError, RecursionError, msgspec.DecodeError) as cause:
            raise SourceError(f"is not a whole source index ({cause}): {_AGAIN}", at) from None

    def save(self, path: StrPath) -> None:
        """Write the index in one step, so that a reader never meets half of it."""
        content = msgspec.json.encode(_Stored(FORMAT, VERSION, self.language.code, self.passages, self._analysed))
        try:
            if len(content) > MAX_INDEX_BYTES:
                raise SourceError("would be larger than the limit of 1 GB: index fewer documents", Location(str(path)))
            with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
                draft = Path(folder, "index")
                draft.write_bytes(content)
                draft.replace(path)
        except OSError as cause:
            raise SourceError(f"cannot be written ({cause.strerror}): check the path", Location(str(path))) from None

    def sentence(self, number: int) -> tuple[str, Passage]:
        passage, start, end = self._places[number].tolist()
        return self.passages[passage].text[start:end], self.passages[passage]

    @cached_property
    def ranker(self) -> Ranker:
        found = self._analysed
        return Ranker(
            analyser_of(self.language),
            found.vocabulary,
            Lists(_array(found.sentence_terms), _array(found.sentence_starts)),
            Lists(_array(found.heading_terms), _array(found.heading_starts)),
            self._places[:, 0],
            lambda number: self.sentence(number)[0],
        )

    def _cut(self, passage: Passage) -> Iterator[Passage]:
        start = 0
        for sentence in sentences(passage.text, self.language) if len(passage.text) > MAX_PASSAGE else ():
            if sentence.end - start > MAX_PASSAGE and (text := passage.text[start : sentence.start].strip()):
                yield msgspec.structs.replace(passage, text=text)
                start = sentence.start
        yield msgspec.structs.replace(passage, text=passage.text[start:]) if start else passage

    def _analyse(self) -> _Analysed:
        analyser = analyser_of(self.language)
        vocabulary: dict[str, int] = {}
        by_word: dict[str, int] = {}

        def numbered(text: str) -> list[int]:
            words = analyser.words(text)
            for word in words:
                if word not in by_word:
                    term = analyser.term(word)
                    by_word[word] = vocabulary.setdefault(term, len(vocabulary)) if term else -1
            return [number for number in map(by_word.__getitem__, words) if number >= 0]

        places = [
            (at, sentence.start, sentence.end)
            for at, passage in enumerate(self.passages)
            for sentence in sentences(passage.text, self.language)
        ]
        texts = [numbered(self.passages[at].text[start:end]) for at, start, end in places]
        headings = [numbered(" ".join(passage.headings)) for passage in self.passages]
        arrays = _packed(chain(*places)), *_end_to_end(texts), *_end_to_end(headings)
        return _Analysed(ANALYSIS, list(vocabulary), *arrays, _checksum(self.passages))


def _end_to_end(lists: list[list[int]]) -> tuple[bytes, bytes]:
    return _packed(chain(*lists)), _packed(accumulate(map(len, lists), initial=0))


def _checksum(passages: list[Passage]) -> int:
    return zlib.crc32(msgspec.json.encode(passages))


def _is_whole(cache: _Analysed, passages: list[Passage]) -> bool:
    """Say whether stored arrays fit one another and the passages. If not, they are worked out again."""
    places = _array(cache.places).reshape(-1, 3)
    if cache.checksum not in (None, _checksum(passages)):
        return False
    if not len(places) or places.min() < 0 or places[:, 0].max() >= len(passages):
        return False
    for terms, starts, count in (
        (_array(cache.sentence_terms), _array(cache.sentence_starts), len(places)),
        (_array(cache.heading_terms), _array(cache.heading_starts), len(passages)),
    ):
        if len(starts) != count + 1 or starts[0] or starts[-1] != len(terms) or np.diff(starts).min() < 0:
            return False
        if len(terms) and not 0 <= terms.min() <= terms.max() < len(cache.vocabulary):
            return False
    return True
