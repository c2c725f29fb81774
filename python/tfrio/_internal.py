"""The private names that the integrations and the command line may use. They import no others.

Nothing here is promised to users. Prefer a public name to adding one.
"""

from tfrio._arguments import (
    DEFAULT_MAX_RECORD_SIZE,
    import_extra,
    int_at_least,
    positive_int,
    thread_count,
)
from tfrio._arrays.columns import Array, Lists, Offsets, Strings
from tfrio._arrays.dtypes import STRING, DType, as_dtype, dtype_name
from tfrio._arrays.nest import map_leaves, stack, stack_leaves
from tfrio._arrays.splits import row_of, rows_of, splits_of
from tfrio._arrays.values import as_array, located, natural_array, padding, unwrap
from tfrio._errors import DamageHandler, RowError, parse_error
from tfrio._files.catalog import LazyCatalog
from tfrio._files.compression import Options
from tfrio._files.files import INDEX_SUFFIX, File, LocalFile, NamedFile
from tfrio._files.fileset import FileSet
from tfrio._files.formats import SAMPLE_SIZE, identify, is_records
from tfrio._files.index import Index, split_file, write_index
from tfrio._files.listing import matches, report_missing_shards
from tfrio._files.output import OutputSet, open_output
from tfrio._files.paths import (
    Paths,
    as_file,
    resolve,
    same_file,
    shard_suffix,
    split_sharded,
)
from tfrio._files.remote import RemoteFile
from tfrio._files.segments import Span, compression_of
from tfrio._files.sidecar import beside as sidecar_beside
from tfrio._files.verify import check_files
from tfrio._files.versions import absolute
from tfrio._pool import ordered_map, run_pipeline
from tfrio._read.inference import DEFAULT_LIMIT, InferredFeatures, features_of
from tfrio._read.items import Records
from tfrio._read.loader.epochs import Epochs
from tfrio._read.loader.plan import Place, Plan
from tfrio._read.source import describe_files
from tfrio._read.survey import (
    Context,
    FeatureLists,
    Key,
    Range,
    Survey,
    decode_any_example,
    kind_of,
    skim_files,
    survey_files,
)
from tfrio._read.windows.features import SteppedSpec
from tfrio._schema.compiler import compile_schema
from tfrio._schema.nesting import Features, flatten
from tfrio._schema.partitions import ListError
from tfrio._schema.plans import CustomSpec, Part, plan_feature_lists, plan_features
from tfrio._schema.plans import Plan as FeaturePlan
from tfrio._schema.specs import Spec
from tfrio._schema.storage import Rows, Storage
from tfrio._write.recovery import copy_sound
