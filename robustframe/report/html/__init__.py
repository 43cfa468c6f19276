"""The report: one HTML file that loads nothing from the network."""

from robustframe.report.html.contents import REPORT_COLUMNS, Report, Run, Survey, Tally, Verdict
from robustframe.report.html.page import require_extra, withdraw_report, write_report
from robustframe.report.html.surveying import survey

__all__ = [
    "REPORT_COLUMNS",
    "Report",
    "Run",
    "Survey",
    "Tally",
    "Verdict",
    "require_extra",
    "survey",
    "withdraw_report",
    "write_report",
]
