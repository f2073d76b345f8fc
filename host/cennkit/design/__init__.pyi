from .analysis.figures import Analysis, analyze
from .analysis.transient import trajectories
from .search.classifier import Classification, classify
from .search.digits import noisy_digits
from .search.learning import Learned, learn
from .synthesis.designer import Design, design
from .synthesis.patterns import Rule, RuleTask
from .synthesis.speed import trade_off
from .synthesis.task import essential_rules

__all__ = [
    "Analysis",
    "Classification",
    "Design",
    "Learned",
    "Rule",
    "RuleTask",
    "analyze",
    "classify",
    "design",
    "essential_rules",
    "learn",
    "noisy_digits",
    "trade_off",
    "trajectories",
]
