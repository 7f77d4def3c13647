"""The sidebar."""

from .panel import IK_STACK_PT_stack

CLASSES = (IK_STACK_PT_stack,)
