"""Reaches a breakpoint through the official Python client. Arguments: the binary, a command, a location."""

import asyncio
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(binary, command, location):
    server = StdioServerParameters(command=binary, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        print(*(tool.name for tool in (await session.list_tools()).tools))
        result = await session.call_tool("debug_launch", {"command": command, "breakpoints": [location]})
        print(result.content[0].text)


asyncio.run(main(*sys.argv[1:]))
