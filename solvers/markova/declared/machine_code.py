"""Compiles a declared model's step with LLVM, in a few milliseconds, and frees it with its owner.

Each function is `int64 (state, action, stage, shares, results)`. `shares` has a number from [0, 1) for each draw, whose
value is that quantile of its distribution. `results` takes the reward, and after a fault the draws.
"""

import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, reduce
from itertools import accumulate
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import get_cython_function_address

from markova.declared.distributions import COUNTS, TooLarge, count_quantile, table
from markova.declared.graph import LARGEST, Node, draws, needed
from markova.declared.operations import DOUBLE, INTEGER, NAN, ONE, ZERO, call, emit
from markova.declared.parsing import Parsed
from markova.model.spaces import Space

FAULT, CONTINUES, TERMINATED, TERMINAL = -1, 0, 1, 2

_POINTER, _INT32 = DOUBLE.as_pointer(), ir.IntType(32)
SIGNATURE = ir.FunctionType(INTEGER, [_POINTER, INTEGER, DOUBLE, _POINTER, _POINTER])
_OPTIMISED_UP_TO = 1500  # operations, past which LLVM would take seconds
_TABLED_DRAWS, _TABLED_VALUES = 256, 4096


def step_roots(parsed: Parsed) -> list[Node]:
    return [parsed.terminated, parsed.amount, *parsed.next, *parsed.readings]


class MachineCode:
    """The `addresses` of start, terminal, allowed, take and follow, which hold for as long as this does."""

    def __init__(self, parsed: Parsed, actions: Space, rule: Sequence[Node]) -> None:
        self.arrays: dict[Any, Any] = {}  # that the code points to
        self._parsed, self._actions, self._rule, self._module = parsed, actions, rule, ir.Module()
        writers = (self._start, self._terminal, self._allowed, self._take, self._follow)
        for writer in writers:
            writer(_Body(ir.Function(self._module, SIGNATURE, writer.__name__), self.arrays))
        size = sum(len(block.instructions) for function in self._module.functions for block in function.blocks)
        context = llvm.create_context()
        machine = llvm.Target.from_default_triple().create_target_machine(
            llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), 2 * (size < _OPTIMISED_UP_TO), jit=True
        )
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(self._module), context), machine)
        engine.finalize_object()
        self.addresses = [engine.get_function_address(writer.__name__) for writer in writers]
        del self._module
        # In this order, which the garbage collector would not keep. At exit a thread may still be running the code.
        weakref.finalize(self, lambda: (engine.close(), context.close())).atexit = False

    def _start(self, body: "_Body") -> None:
        if self._parsed.start is not None:
            body.compute(self._parsed.start, draws(self._parsed.start))
            self._arrive(body, self._parsed.start)
        else:
            body.b.ret(INTEGER(FAULT))

    def _terminal(self, body: "_Body") -> None:
        body.give(self._parsed.terminal)

    def _allowed(self, body: "_Body") -> None:
        self._decode_action(body)
        body.give(self._parsed.allowed)

    def _take(self, body: "_Body") -> None:
        parsed, b = self._parsed, body.b
        self._decode_action(body)
        body.compute(step_roots(parsed), draws(step_roots(parsed)))
        body.fail_unless_numbers([parsed.terminated, parsed.amount, *parsed.readings])
        amount = body.value[parsed.amount]
        b.store(b.fsub(ZERO, amount) if parsed.minimise else amount, body.results)
        for position, reading in enumerate(parsed.readings, 1):
            b.store(body.value[reading], b.gep(body.results, [INTEGER(position)]))
        with b.if_then(body.holds(parsed.terminated), likely=False):
            b.ret(INTEGER(TERMINATED))
        self._arrive(body, parsed.next)

    def _follow(self, body: "_Body") -> None:
        """The code of the rule's action."""
        b, code = body.b, INTEGER(0)
        body.compute(self._rule)
        body.fail_unless_numbers(self._rule)
        for node, low, stride in zip(self._rule, self._actions.numbering.lows, self._actions.strides, strict=False):
            digit = b.fptosi(b.fsub(body.value[node], DOUBLE(float(low))), INTEGER)
            code = b.add(code, b.mul(digit, INTEGER(int(stride))))
        b.ret(code)

    def _decode_action(self, body: "_Body") -> None:
        b, numbers = body.b, self._actions.numbering
        for leaf, low, radix, stride in zip(
            self._parsed.action, numbers.lows, numbers.radices, self._actions.strides, strict=True
        ):
            digit = b.urem(b.udiv(body.action, INTEGER(int(stride))), INTEGER(int(radix)))
            body.value[leaf] = b.fadd(b.sitofp(digit, DOUBLE), DOUBLE(float(low)))

    def _arrive(self, body: "_Body", coordinates: Sequence[Node]) -> None:
        """Moves to a state, unless that is a fault."""
        parsed, b = self._parsed, body.b
        body.fail_unless_numbers(coordinates)
        arrival = [body.value[node] for node in coordinates]
        body.value = dict(zip(parsed.state, arrival, strict=True))
        body.compute([parsed.valid, parsed.terminal])
        body.fail_unless(body.holds(parsed.valid))
        body.fail_unless_numbers([parsed.terminal])
        for position, value in enumerate(arrival):
            b.store(value, b.gep(body.state, [INTEGER(position)]))
        b.ret(b.select(body.holds(parsed.terminal), INTEGER(TERMINAL), INTEGER(CONTINUES)))


class _Body:
    """Writes one function's instructions."""

    def __init__(self, function: Any, arrays: dict[Any, Any]) -> None:
        self.b, self._arrays = ir.IRBuilder(function.append_basic_block()), arrays
        self.state, self.action, self._stage, self._shares, self.results = function.args
        self.value: dict[Node, Any] = {}
        self._returned = cgutils.alloca_once(self.b, DOUBLE)
        self._raised = cgutils.alloca_once(self.b, _POINTER)
        self._drawn: list[Any] = []
        self._failure: Any = None

    def compute(self, roots: Sequence[Node], drawn: Sequence[Node] = ()) -> None:
        b, shares = self.b, {draw: position for position, draw in enumerate(drawn)}
        for node in needed(roots):
            if node in self.value:
                continue
            operands = [self.value[operand] for operand in node.operands]
            if node.op in ("constant", "stage"):
                value = DOUBLE(node.detail) if node.is_constant else self._stage
            elif node.op == "state":
                value = b.load(b.gep(self.state, [INTEGER(node.detail)]))
            elif node.op == "draw":
                value = self._draw(node, operands, b.load(b.gep(self._shares, [INTEGER(shares[node])])))
                self._drawn.append(value)
            else:
                x, y, z = (operands * 3)[:3]
                z = self._pointer(node, np.array(node.detail)) if node.op == "lookup" else z
                value = emit(b, node.op, x, y, z, DOUBLE(LARGEST[node.kind]) if node.can_fail else None)
            self.value[node] = value

    def holds(self, node: Node) -> Any:
        return self.b.fcmp_ordered("!=", self.value[node], ZERO)

    def give(self, test: Node) -> None:
        self.compute([test])
        self.fail_unless_numbers([test])
        self.b.ret(self.b.zext(self.holds(test), INTEGER))

    def fail_unless_numbers(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if node.can_fail:
                self.fail_unless(self.b.fcmp_ordered("ord", self.value[node], self.value[node]))

    def fail_unless(self, test: Any) -> None:
        b = self.b
        if self._failure is None:
            self._failure = b.append_basic_block()
            with b.goto_block(self._failure):
                for position, value in enumerate(self._drawn, 1):
                    b.store(value, b.gep(self.results, [INTEGER(position)]))
                b.ret(INTEGER(FAULT))
        b.cbranch(test, onward := b.append_basic_block(), self._failure).set_weights([999, 1])
        b.position_at_end(onward)

    def _pointer(self, key: Any, array: Any) -> Any:
        return INTEGER(self._arrays.setdefault(key, array).ctypes.data).inttoptr(_POINTER)

    def _draw(self, node: Node, arguments: list[Any], share: Any) -> Any:
        b, name = self.b, node.detail.name
        is_slow = name in (*COUNTS, "categorical") or node.detail.rounded
        if is_slow and all(operand.is_constant for operand in node.operands) and len(self._arrays) < 3 * _TABLED_DRAWS:
            with suppress(TooLarge):
                values, chances = table(node, [operand.detail for operand in node.operands])
                if len(values) <= _TABLED_VALUES:
                    return self._from_table(node, values, chances, share)
        possible = ir.IntType(1)(1)
        for argument in arguments:
            possible = b.and_(possible, b.fcmp_ordered("ord", argument, argument))
        before = b.block
        with b.if_then(possible, likely=True):
            value = self._quantile(name, arguments, share)
            value = emit(b, "round" if node.detail.rounded else "add", value, ZERO, ZERO, DOUBLE(LARGEST[node.kind]))
            inside = b.block
        result = b.phi(DOUBLE)
        result.add_incoming(NAN, before)
        result.add_incoming(value, inside)
        return result

    def _from_table(self, node: Node, values: Any, chances: Any, share: Any) -> Any:
        """Searches the cumulative chances from a guide table's hint, after Chen and Asau (1974)."""
        b, cumulative, parts = self.b, np.append(chances.cumsum()[:-1], 2.0), 4 << len(values).bit_length()
        guide = cumulative.searchsorted(np.arange(parts) / parts, "right").astype(float)
        guide, cumulative, values = (self._pointer((node, k), a) for k, a in enumerate((guide, cumulative, values)))
        hint = b.fptosi(b.load(b.gep(guide, [b.fptosi(b.fmul(share, DOUBLE(parts)), INTEGER)])), INTEGER)
        before, search, found = b.block, b.append_basic_block(), b.append_basic_block()
        b.branch(search)
        b.position_at_end(search)
        item = b.phi(INTEGER)
        item.add_incoming(hint, before)
        item.add_incoming(b.add(item, INTEGER(1)), search)
        b.cbranch(b.fcmp_ordered(">=", share, b.load(b.gep(cumulative, [item]))), search, found)
        b.position_at_end(found)
        return b.load(b.gep(values, [item]))

    def _quantile(self, name: str, arguments: list[Any], share: Any) -> Any:
        b, x, y = self.b, arguments[0], arguments[-1]

        def op(name: str, first: Any, second: Any = ZERO) -> Any:
            return emit(b, name, first, second, ZERO, None)

        if name in COUNTS:  # by numba's convention, in which the result and any exception come first
            given = [self._returned, self._raised, INTEGER(COUNTS.index(name)), x, y, share]
            self._call_at(_count_quantile(), _INT32, given)
            return b.load(self._returned)
        if name == "bernoulli":
            return op("at_most", b.fsub(ONE, x), share)
        if name == "categorical":
            cumulative = list(accumulate(arguments, b.fadd))
            point = b.fmul(share, cumulative[-1])
            return reduce(b.fadd, (op("at_most", edge, point) for edge in cumulative[:-1]), ZERO)
        if name == "uniform_integer":
            return op("min", b.fadd(x, op("floor", b.fmul(share, b.fadd(b.fsub(y, x), ONE)))), y)
        if name == "uniform":
            return op("min", b.fadd(x, b.fmul(share, b.fsub(y, x))), y)
        if name == "exponential":
            return b.fmul(x, b.fneg(op("log", b.fsub(ONE, share))))
        share, ratio = op("max", share, DOUBLE(2.0**-54)), b.fdiv(y, x)
        spread = b.fmul(ratio, ratio)
        if name == "normal":
            return b.fadd(x, b.fmul(y, self._special("ndtri", share)))
        if name == "gamma":
            factor = b.fmul(spread, self._special("gammaincinv", b.fdiv(ONE, spread), share))
        else:
            variance = call(b, "log1p", spread)
            deviation = b.fmul(op("sqrt", variance), self._special("ndtri", share))
            factor = op("exp", b.fsub(deviation, b.fmul(variance, DOUBLE(0.5))))
        return b.select(b.fcmp_ordered("==", y, ZERO), x, b.fmul(x, factor))

    def _special(self, name: str, *arguments: Any) -> Any:
        """One of SciPy's. Cython adds an argument that is not read."""
        address = get_cython_function_address("scipy.special.cython_special", name)
        return self._call_at(address, DOUBLE, [*arguments, _INT32(0)])

    def _call_at(self, address: int, result: Any, arguments: list[Any]) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.b.call(self.b.inttoptr(INTEGER(address), kind.as_pointer()), arguments)


@cache
def _count_quantile() -> int:
    count_quantile(1, 1.0, 1.0, 0.5)
    dispatcher: Any = count_quantile
    compiled = dispatcher.overloads[numba.int64, numba.float64, numba.float64, numba.float64]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
