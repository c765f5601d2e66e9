<!--
  Install as /var/ossec/etc/rules/wirewren_rules.xml on the manager. In the agent's ossec.conf:
    <localfile><log_format>json</log_format><location>/var/log/wirewren/alerts.json</location></localfile>
  Wazuh's own rule 86601 gives every EVE alert level 3. These go by wirewren's severity.
-->
<group name="ids,wirewren,">
  <rule id="119900" level="5">
    <if_sid>86601</if_sid>
    <field name="alert.signature_id" type="pcre2">^1990\d{3}$</field>
    <description>$(alert.signature): $(alert.context.summary)</description>
  </rule>

  <rule id="119901" level="12">
    <if_sid>119900</if_sid>
    <field name="alert.severity" type="pcre2">^1$</field>
    <description>$(alert.signature): $(alert.context.summary)</description>
  </rule>

  <rule id="119902" level="8">
    <if_sid>119900</if_sid>
    <field name="alert.severity" type="pcre2">^2$</field>
    <description>$(alert.signature): $(alert.context.summary)</description>
  </rule>
</group>
