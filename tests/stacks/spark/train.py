"""train.py FOLDER: fits y = 3x + 1 on two executors, each of which reports to a file in FOLDER.

Runs under Python 2.7 with TensorFlow 1, and under Python 3 with TensorFlow 2.
"""

# mypy: ignore-errors

import json
import os
import sys

from pyspark import SparkContext
from tensorflowonspark import TFCluster

OLD = sys.version_info < (3,)


def report(folder, context, **facts):
    with open(os.path.join(folder, str(context.executor_id) + ".json"), "w") as file:
        json.dump(dict(facts, executable=sys.executable, python=sys.version_info[0]), file)


def samples():
    import numpy as np

    x = np.linspace(-1, 1, 32, dtype="float32").reshape(-1, 1)
    return x, 3 * x + 1


def with_parameter_server(folder, context):
    import tensorflow as tf

    cluster, server = context.start_cluster_server(0, False)
    if context.job_name == "ps":
        report(folder, context)
        server.join()
    x, y = samples()
    with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device="/job:worker")):
        slope, offset = tf.Variable(0.0), tf.Variable(0.0)
        loss = tf.losses.mean_squared_error(y, slope * x + offset)
        step = tf.train.GradientDescentOptimizer(0.4).minimize(loss)
    with tf.Session(server.target) as session:
        session.run(tf.global_variables_initializer())
        for _ in range(60):
            session.run(step)
        report(folder, context, weights=[float(it) for it in session.run([slope, offset])])


def with_mirrored_workers(folder, context):
    import tensorflow as tf

    with tf.distribute.MultiWorkerMirroredStrategy().scope():
        model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1)])
        model.compile(tf.keras.optimizers.SGD(0.4), "mse")
    model.fit(tf.data.Dataset.from_tensor_slices(samples()).repeat(60).batch(32), verbose=0)
    report(folder, context, weights=[it.item() for it in model.get_weights()])


spark = SparkContext()
if OLD:
    cluster = TFCluster.run(spark, with_parameter_server, sys.argv[1], 2, 1)
else:
    cluster = TFCluster.run(spark, with_mirrored_workers, sys.argv[1], 2, 0, master_node="chief")
cluster.shutdown()
spark.stop()
