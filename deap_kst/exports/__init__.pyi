from .display import FormulaDisplay as FormulaDisplay
from .equations import format_definitions as format_definitions
from .equations import format_text_equation as format_text_equation
from .latex import to_latex as to_latex
from .source import generate_c_code as generate_c_code
from .source import generate_numpy_code as generate_numpy_code
from .text import format_name as format_name
from .text import readable as readable
