<?xml version='1.0' encoding='utf-8'?>
<testsuites name="repro gate" tests="2" failures="0" errors="0" skipped="0" time="0.0"><testsuite name="gate" tests="1" errors="0" failures="0" skipped="0" time="0.0"><testcase name="verdict" classname="gate" time="0.0"><system-out>Allowed: nothing blocks among the 1 import compared; no test, model or check of yours was among them.</system-out></testcase></testsuite><testsuite name="imports" tests="1" errors="0" failures="0" skipped="0" time="0.0"><testcase name="markupsafe" classname="import" time="0.0"><system-out>unchanged (passed → passed)
a.py:1
log: logs/import-markupsafe-1@to.log</system-out></testcase></testsuite></testsuites>
