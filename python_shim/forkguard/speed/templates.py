"""Compiles each template once for a worker, not once for each host."""

import operator
from typing import Any, Callable, Dict

from jinja2 import Environment, nodes
from jinja2.environment import TemplateExpression

from .. import patching

_MOST_TEMPLATES = 2000
_LONGEST_TEMPLATE = 1 << 18
_syntax = operator.attrgetter(
    *"""block_start_string block_end_string variable_start_string variable_end_string comment_start_string
    comment_end_string line_statement_prefix line_comment_prefix trim_blocks lstrip_blocks newline_sequence
    keep_trailing_newline optimized autoescape code_generator_class __class__""".split()
)
_compiled: Dict[Any, Any] = {}


class _Compiler:
    """Jinja evaluates calls on constants while it compiles, so `{{ 9 | random }}` must be compiled every time."""

    folds = 0
    last_code: Any = None


def forget() -> None:
    _compiled.clear()


def install(compile_options: Callable[[], Any]) -> None:
    def key_of(env: Any, source: str, *more: Any) -> Any:
        finalize = getattr(env.finalize, "__func__", env.finalize)
        return str.__str__(source), more, _syntax(env), tuple(env.extensions), finalize, compile_options()

    def remember(key: Any, folds_before: int, code: Any) -> None:
        if _Compiler.folds == folds_before and len(key[0]) <= _LONGEST_TEMPLATE:
            if len(_compiled) >= _MOST_TEMPLATES:
                forget()
            _compiled[key] = code

    @patching.wrap(Environment, "compile", patching.SPEED)
    def compile_template(stock_compile: Any, env: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(source, str):
            _Compiler.last_code = stock_compile(env, source, *args, **kwargs)
            return _Compiler.last_code
        key = key_of(env, source, args, tuple(kwargs.items()))
        code = _compiled.get(key)
        if code is None:
            folds = _Compiler.folds
            code = stock_compile(env, source, *args, **kwargs)
            remember(key, folds, code)
        return code

    @patching.wrap(Environment, "compile_expression", patching.SPEED)
    def compile_expression(stock_expression: Any, env: Any, source: str, undefined_to_none: bool = True) -> Any:
        key = key_of(env, source, "expression")
        code = _compiled.get(key)
        if code is not None:
            return TemplateExpression(
                env.template_class.from_code(env, code, env.make_globals(None), None), undefined_to_none
            )
        folds = _Compiler.folds
        expression = stock_expression(env, source, undefined_to_none)
        remember(key, folds, _Compiler.last_code)
        return expression

    for node in (nodes.Filter, nodes.Test, nodes.Call):
        if node.as_const is not nodes.Expr.as_const:  # which never succeeds
            patching.wrap(node, "as_const", patching.SPEED)(_count_fold)


def _count_fold(as_const: Any, *args: Any, **kwargs: Any) -> Any:
    value = as_const(*args, **kwargs)
    _Compiler.folds += 1
    return value
