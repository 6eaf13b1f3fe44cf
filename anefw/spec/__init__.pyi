# The public names. Each is imported on first use.

from .chips import name_key as name_key
from .datapath import common_datapath as common_datapath
from .editor_schema import json_schema as json_schema
from .library import Specs as Specs
from .model import Bits as Bits
from .model import Checked as Checked
from .model import CommandTable as CommandTable
from .model import Datapath as Datapath
from .model import Field as Field
from .model import Grammar as Grammar
from .model import Harmless as Harmless
from .model import RecordKind as RecordKind
from .model import Register as Register
from .model import Rule as Rule
from .model import Spec as Spec
from .model import Term as Term
from .model import array_indices as array_indices
from .model import array_name as array_name
from .roles import ROLES as ROLES
from .roles import WITH_ENUMS as WITH_ENUMS
from .roles import slot_role as slot_role
