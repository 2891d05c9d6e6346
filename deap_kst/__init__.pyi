from .primitives import Primitive as Primitive
