"""The report: one HTML file that loads nothing from the network."""

from robustframe.report.html.contents import Report, ShownAcceptance, ShownRun, ShownVerdict
from robustframe.report.html.page import require_extra, withdraw_report
from robustframe.report.html.sections import write_report

__all__ = [
    "Report",
    "ShownAcceptance",
    "ShownRun",
    "ShownVerdict",
    "require_extra",
    "withdraw_report",
    "write_report",
]
