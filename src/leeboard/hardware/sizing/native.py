"""Machine code for a loop over integer arrays, through LLVM and with no C compiler.

numba would do this too, but loading it costs several times what sizing a small network does, even
with its cache warm. The loops need little: 64-bit integers, flat arrays, `if`, `while`,
`for` over a `range` with no step, and the integer constants of their module. Indices are not
checked, and `//` is for operands that are not negative. Anything else is refused.
"""

import ast
import ctypes
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir

_WORD = ir.IntType(64)
_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "sdiv"}
_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}


class NativeLoop:
    """`loop`, compiled for arguments like `example`: integers, and arrays that do not overlap."""

    def __init__(self, loop: Callable[..., int], example: tuple[Any, ...]) -> None:
        types = [
            ir.IntType(8 * each.itemsize).as_pointer() if isinstance(each, np.ndarray) else _WORD
            for each in example
        ]
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(jit=True)
        module = binding.parse_assembly(str(_Translator(loop, types).module))
        module.verify()
        passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(1))
        passes.getModulePassManager().run(module, passes)
        self._engine = binding.create_mcjit_compiler(module, machine)  # owns the code
        self._engine.finalize_object()
        words = [ctypes.c_int64 if each is _WORD else ctypes.c_void_p for each in types]
        self._call = ctypes.CFUNCTYPE(ctypes.c_int64, *words)(
            self._engine.get_function_address(loop.__name__)
        )

    def __call__(self, *arguments: Any) -> int:
        words = (each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments)
        return int(self._call(*words))


class _Translator:
    """Gives each variable a stack slot, and leaves it to LLVM to keep them in registers."""

    def __init__(self, loop: Callable[..., int], types: list[Any]) -> None:
        definition = ast.parse(inspect.getsource(loop)).body[0]
        assert isinstance(definition, ast.FunctionDef)
        self.module = ir.Module()
        function = ir.Function(self.module, ir.FunctionType(_WORD, types), loop.__name__)
        self.code = ir.IRBuilder(function.append_basic_block())
        self.constants = loop.__globals__
        self.slots = {name: self.code.alloca(_WORD) for name in loop.__code__.co_varnames}
        self.arrays: dict[str, Any] = {}
        self.loop_exits: list[Any] = []
        for name, argument in zip(loop.__code__.co_varnames, function.args):
            if argument.type is _WORD:
                self.code.store(argument, self.slots[name])
            else:
                argument.add_attribute("noalias")
                self.arrays[name] = argument
        self.block(definition.body)

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(ast.Constant(str())):
                pass
            case ast.Assign([target], value):
                self.store(target, self.value(value))
            case ast.AugAssign(target, operator, value):
                self.store(target, self.value(ast.BinOp(target, operator, value)))
            case ast.If(test, body, otherwise):
                with self.code.if_else(self.condition(test)) as branches:
                    for branch, statements in zip(branches, (body, otherwise)):
                        with branch:
                            self.block(statements)
            case ast.While(test, body, []):
                self.repeat(test, body)
            case ast.For(index, ast.Call(ast.Name("range"), [*start, stop]), body, []) if not start[
                1:
            ]:
                self.store(index, self.value(start[0]) if start else _WORD(0))
                advance = ast.AugAssign(index, ast.Add(), ast.Constant(1))  # type: ignore[arg-type]
                self.repeat(ast.Compare(index, [ast.Lt()], [stop]), [*body, advance])
            case ast.Break():
                self.code.branch(self.loop_exits[-1])
            case ast.Return(ast.expr() as value):
                self.code.ret(self.value(value))
            case _:
                raise _refused(node)

    def repeat(self, test: ast.expr, body: list[ast.stmt]) -> None:
        top, inside, below = (self.code.append_basic_block() for _ in range(3))
        self.code.branch(top)
        self.code.position_at_end(top)
        self.code.cbranch(self.condition(test), inside, below)
        self.code.position_at_end(inside)
        self.loop_exits.append(below)
        self.block(body)
        self.loop_exits.pop()
        self.code.branch(top)
        self.code.position_at_end(below)

    def condition(self, node: ast.expr) -> Any:
        match node:
            case ast.Compare(left, [operator], [right]) if type(operator) in _COMPARISONS:
                symbol = _COMPARISONS[type(operator)]
                return self.code.icmp_signed(symbol, self.value(left), self.value(right))
        raise _refused(node)

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() as number):
                return _WORD(number)
            case ast.Name(name) if name not in self.slots:
                return _WORD(int(self.constants[name]))
            case ast.UnaryOp(ast.USub(), operand):
                return self.code.neg(self.value(operand))
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                operation = getattr(self.code, _ARITHMETIC[type(operator)])
                return operation(self.value(left), self.value(right))
        return self.code.sext(self.code.load(self.address(node)), _WORD)

    def store(self, target: ast.expr, value: Any) -> None:
        address = self.address(target)
        self.code.store(self.code.trunc(value, address.type.pointee), address)

    def address(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name) if name not in self.arrays:
                return self.slots[name]
            case ast.Subscript(ast.Name(name), index):
                return self.code.gep(self.arrays[name], [self.value(index)], inbounds=True)
        raise _refused(node)


def _refused(node: ast.AST) -> SyntaxError:
    return SyntaxError(f"cannot compile `{ast.unparse(node)}`")
