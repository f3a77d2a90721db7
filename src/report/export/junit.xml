<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="wordstorm">
{%- for suite in self.0 %}
  <testsuite name="{{ suite.name }}" tests="{{ suite.cases.len() }}" failures="{{ suite.count("failure") }}" errors="{{ suite.count("error") }}" skipped="{{ suite.count("skipped") }}">
  {%- for case in suite.cases %}
    <testcase classname="{{ case.class }}" name="{{ case.name }}">
    {%- if let Some(element) = case.outcome %}<{{ element }} message="{{ case.message }}"/>{% endif -%}
    </testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
