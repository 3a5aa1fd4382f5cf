# /// script
# requires-python = "==3.9.*"
# dependencies = ["jinja2==2.11.3", "markupsafe==2.1.0"]
#
# [tool.uv]
# exclude-newer = "2022-02-19T23:59:59Z"
#
# [tool.repro]
# title = "Jinja 2 cannot be imported beside MarkupSafe 2.1"
# source = "https://github.com/pallets/jinja/issues/1593"
# signature = "ImportError: cannot import name 'soft_unicode' from 'markupsafe'"
# applies = { jinja2 = "*" }
# affected = { jinja2 = "<3", markupsafe = ">=2.1" }
# timeout = 30
# memory = "256M"
#
# [tool.repro.workarounds.pin-markupsafe]
# summary = "Pin markupsafe<2.1."
# dependencies = ["markupsafe<2.1"]
# ///
"""MarkupSafe 2.1 removed a function that Jinja 2 imports, and Jinja 2 set no upper bound on it."""

import jinja2

page = jinja2.Template("{{ text }}", autoescape=True).render(text="<b>")
assert page == "&lt;b&gt;", page
