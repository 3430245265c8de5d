# What __init__.py loads on first use, spelt out for editors and type checkers.

from cfdiag import columns as columns
from cfdiag import datasets as datasets
from cfdiag import errors as errors
from cfdiag import factor as factor
from cfdiag import history as history
from cfdiag import readers as readers
from cfdiag import report as report
from cfdiag.bearing import Bearing as Bearing
from cfdiag.diagnosis.day_one import pretrained as pretrained
from cfdiag.diagnosis.diagnoser import Diagnoser as Diagnoser
from cfdiag.diagnosis.stream import Stream as Stream
from cfdiag.errors import Error as Error
from cfdiag.evaluation import evaluate as evaluate
from cfdiag.factor import Factorization as Factorization
from cfdiag.history import History as History
from cfdiag.loading import load as load
from cfdiag.papers.collaborative import PaperDiagnoser as PaperDiagnoser
from cfdiag.readers import read as read
from cfdiag.readers import read_catalogue as read_catalogue
from cfdiag.readers import read_manifest as read_manifest
from cfdiag.readers import read_register as read_register
from cfdiag.readers import read_table as read_table
from cfdiag.recording import Recording as Recording
from cfdiag.register import Register as Register
from cfdiag.tables import TableDiagnoser as TableDiagnoser
from cfdiag.vsf import VSFBP as VSFBP

__version__: str
