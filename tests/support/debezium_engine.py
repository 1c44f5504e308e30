"""A program that runs Debezium's embedded engine, and appends each message to a file as a line.

It is a process of its own so that a test can kill it. Arguments: the properties as JSON, and the file.
"""

import json
import sys
from pathlib import Path

from pydbzengine import BasePythonChangeHandler, DebeziumEngine

# The engine lives for seconds, so a quick start matters more than compiled code.
_JVM = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]


class Appender(BasePythonChangeHandler):
    def __init__(self, path):
        self.path = path

    def handleJsonBatch(self, records):
        # Like the SQS sink, this keeps only the value. The engine commits its offsets after this returns.
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(f"{record.value() or ''}\n" for record in records)


if __name__ == "__main__":
    DebeziumEngine(json.loads(sys.argv[1]), Appender(Path(sys.argv[2])), jvm_opts=_JVM).run()
