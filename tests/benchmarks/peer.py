"""The hotel task as a careful LangChain user would write it: held connections and `create_agent`.

python peer.py {adapters,together,successor} CONFIG BASE_URL QUERY
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

way, config, base_url, query = sys.argv[1:]
entries = json.loads(Path(config).read_text(encoding="utf-8"))["mcpServers"]


async def ask(tools):
    agent = create_agent(ChatOpenAI(model="practice", base_url=base_url, api_key="none"), tools)
    result = await agent.ainvoke({"messages": [{"role": "user", "content": query}]})
    print(result["messages"][-1].content)


async def adapters():
    """As the adapters' documentation holds sessions."""
    from langchain_mcp_adapters.client import MultiServerMCPClient
    from langchain_mcp_adapters.tools import load_mcp_tools

    client, tools = MultiServerMCPClient(entries), []
    async with AsyncExitStack() as stack:
        for name in entries:
            tools += await load_mcp_tools(await stack.enter_async_context(client.session(name)))
        await ask(tools)


async def together():
    """The same, tuned: a task for each server, so that they start and stop at once."""
    from langchain_mcp_adapters.client import MultiServerMCPClient
    from langchain_mcp_adapters.tools import load_mcp_tools

    client, loaded, done = MultiServerMCPClient(entries), asyncio.Queue(), asyncio.Event()

    async def hold(name):
        async with client.session(name) as session:
            loaded.put_nowait(await load_mcp_tools(session))
            await done.wait()

    async with asyncio.TaskGroup() as group:
        for name in entries:
            group.create_task(hold(name))
        await ask([tool for _ in entries for tool in await loaded.get()])
        done.set()


async def successor():
    from fastmcp import Client
    from langchain.mcp import MCPAdapter

    async with AsyncExitStack() as stack:
        clients = [MCPAdapter(Client({"mcpServers": {name: entry}})) for name, entry in entries.items()]
        held = await asyncio.gather(*map(stack.enter_async_context, clients))
        await ask([tool for adapter in held for tool in await adapter.list_tools()])


asyncio.run(globals()[way]())
