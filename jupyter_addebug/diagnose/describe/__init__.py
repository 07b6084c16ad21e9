from ...report.model import Report
def report_of(diagnostics, compilation):
    return Report("", diagnostics)
