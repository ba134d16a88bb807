"""Has the model read the encounters that wait for codes: in the background, or one at once."""

import threading

from icdkeras.review.faults import log_fault
from icdkeras.review.learning.models import Models
from icdkeras.review.store import Store, encounters
from icdkeras.review.store.database import stored_document

NOTES_AT_ONCE = 8
RETRY_SECONDS = 5
# An encounter waits if its notes have changed, or if no coder has touched it and the model in use
# has not read it. Naming the statuses lets SQLite use their index.
_WAITING = """(
    status = 'new' AND model != :model AND coder IS NULL
    OR status IN ('open', 'held', 'withdrawn') AND model = 0
)"""


class Suggester:
    def __init__(self, store: Store, models: Models) -> None:
        self._store, self._models = store, models
        self._has_work = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="suggester", daemon=True)

    def start(self) -> None:
        """Start coding in the background. A note that the model failed on gets another try."""
        with self._store.writing() as database:
            database.execute(
                "UPDATE encounters SET model = 0 WHERE confidence = 0 AND status = 'new' AND "
                "(SELECT action FROM history WHERE revision = encounters.revision) = 'fail'"
            )
        self._has_work.set()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._has_work.set()
        self._thread.join()

    def wake(self) -> None:
        """Call this after adding notes or switching the model."""
        self._has_work.set()

    def count_waiting(self) -> int:
        with self._store.reading() as database:
            query = f"SELECT count(*) FROM encounters WHERE {_WAITING}"
            return int(database.execute(query, {"model": self._models.in_use.number}).fetchone()[0])

    def read(self, key: int | None = None) -> int:
        """Code the encounter `key` if it waits, or else the next few. Return how many."""
        model = self._models.in_use
        chosen = "TRUE" if key is None else "key = :key"
        with self._store.reading() as database:
            rows = database.execute(
                "SELECT key, details, text FROM encounters JOIN notes ON encounter = key "
                f"WHERE {_WAITING} AND {chosen} LIMIT {NOTES_AT_ONCE}",
                {"model": model.number, "key": key},
            ).fetchall()
        if not rows:
            return 0
        # A coder's note runs beside the background's batch, and does not wait for its end.
        documents = [stored_document(row) for row in rows]
        readings = model.reader.read(documents)
        with self._store.writing() as database:
            for row, document, reading in zip(rows, documents, readings, strict=True):
                encounters.suggest(database, row["key"], document, model.number, reading)
        return len(rows)

    def _work(self) -> None:
        while self._has_work.wait() and not self._stopping.is_set():
            self._has_work.clear()
            try:
                if self.read():
                    self._has_work.set()
                else:  # the waiting notes came first, and now a coder's searches are to be quick
                    self._models.in_use.reader.warm_up()
            except Exception as error:  # a full disk, say, which may pass
                log_fault("Storing suggestions", error)
                self._stopping.wait(RETRY_SECONDS)
                self._has_work.set()
