"""solve.py FOLDER: solves an equation with numpy on the executors, and reports to FOLDER/report.json."""

# mypy: ignore-errors

import json
import os
import sys

from pyspark import SparkContext


def solve(number):
    import numpy as np

    return {
        "answer": np.linalg.solve([[2]], [number]).item(),
        "executable": sys.executable,
        "beside": os.listdir("."),
    }


spark = SparkContext()
tasks = spark.parallelize([2, 4], 2).map(solve).collect()
with open(os.path.join(sys.argv[1], "report.json"), "w") as file:
    json.dump({"driver": sys.executable, "tasks": tasks}, file)
spark.stop()
