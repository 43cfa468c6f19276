"""The report: one HTML file that loads nothing from the network."""

from robustframe.report.html.contents import Acceptance, Report, Run, Verdict
from robustframe.report.html.page import require_extra, withdraw_report
from robustframe.report.html.sections import write_report

__all__ = ["Acceptance", "Report", "Run", "Verdict", "require_extra", "withdraw_report", "write_report"]
