"""A small MCP server with a tool, resources and a prompt. It speaks over stdio."""

import json

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

mcp = FastMCP("users", log_level="WARNING")

USERS = {
    "001": {"name": "Sample User 1 (示例用户一)", "city": "Beijing", "preference": "a hotel near the station"},
    "002": {"name": "Sample User 2 (示例用户二)", "city": "Shanghai", "preference": "a quiet room"},
    "003": {"name": "Sample User 3 (示例用户三)", "city": "Helsinki", "preference": "a cafe next door"},
}


@mcp.tool(annotations=ToolAnnotations(readOnlyHint=True))
def query_user(user_id: str) -> dict[str, str]:
    """Look up a user's name, city and travel preference by id, such as "001"."""
    if user_id not in USERS:
        raise ValueError(f"No user has the id {user_id!r}. The ids are {', '.join(USERS)}.")
    return {"id": user_id, **USERS[user_id]}


@mcp.resource("users://{user_id}", mime_type="application/json")
def user(user_id: str) -> str:
    """One user's record."""
    return json.dumps(query_user(user_id), ensure_ascii=False)


@mcp.resource("docs://guide")
def guide() -> str:
    """How to use the users server (使用指南)."""
    return f"This server holds sample users, with the ids {', '.join(USERS)}. Call query_user with one of them."


@mcp.prompt()
def plan_stay(user_id: str, place: str) -> str:
    """Ask for hotels near a place on behalf of a user."""
    return f"Look up user {user_id}, then find the 3 hotels nearest {place}."


if __name__ == "__main__":
    mcp.run()
