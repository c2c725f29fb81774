import os
import signal
import sys

from hypothesis import HealthCheck, settings

# No client under test may look for credentials or cloud metadata.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    SPARK_LOCAL_IP="127.0.0.1",
    TF_CPP_MIN_LOG_LEVEL="2",
)

# A shell starts a background job with SIGINT ignored, and its children inherit that. Once there is
# a handler, the tests and the interpreters that they start get KeyboardInterrupt again.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A forked worker may collect a DataLoader's old iterator during an import, and its `__del__` raises
# there. pytest's hook would then start another import, which can fail before Python 3.12.
os.register_at_fork(after_in_child=lambda: setattr(sys, "unraisablehook", sys.__unraisablehook__))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
