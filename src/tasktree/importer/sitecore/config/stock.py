"""What we know of the agents in Sitecore's own config."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement

from tasktree.importer.sitecore.skeletons import bare_type
from tasktree.settings.model import SCHEDULE_ROOT

DATABASE_AGENTS = {"Master_Database_Agent": "master", "Core_Database_Agent": "core"}
FREQUENCY = 300

# Sites name their own code Sitecore.Feature.*, Sitecore.Foundation.* and so on, so the prefix is not enough.
_NAMESPACES = tuple(
    f"sitecore.{name}."
    for name in """
        analytics automation buckets caching ces cintel contentsearch contenttesting data eds emailcampaign exm
        experienceanalytics experienceforms fxm hosting listmanagement marketing modules.emailcampaign owin
        pathanalyzer processing services social support.tasks tasks update wffm xa xconnect xdb
    """.split()  # noqa: SIM905  A list would take thirty lines.
)


def database_agent(name: str) -> Element:
    attributes = {"type": "Sitecore.Tasks.DatabaseAgent", "method": "Run", "interval": "00:10:00"}
    agent = Element("agent", attributes, name=name)
    SubElement(agent, "param", desc="database").text = DATABASE_AGENTS[name]
    SubElement(agent, "param", desc="schedule root").text = SCHEDULE_ROOT
    return agent


def is_housekeeping(agent: Element, source: str, interval: int) -> bool:
    """Whether it only looked after Sitecore itself. Two stock types do a site's own work when it sets them up."""
    dotnet_type = agent.get("type", "").lower()
    name, assembly = bare_type(dotnet_type), dotnet_type.partition(",")[2].strip()
    if name == "sitecore.tasks.publishagent":
        return not interval
    if name == "sitecore.tasks.urlagent":
        return "keepalive" in agent.findtext("param", "").lower()
    if assembly and not assembly.startswith("sitecore."):
        return False
    in_sitecores_layer = "/app_config/sitecore/" in f"/{source.lower()}"
    return name.startswith(_NAMESPACES) or (in_sitecores_layer and name.startswith("sitecore."))
