"""The server past its capacity: what it still answers in time, and what memory it keeps."""

import asyncio
import json
import random
import time
from collections.abc import Awaitable, Callable

import grpc
import numpy as np
from server_process import CHANNEL_OPTIONS, HOST, PREDICT_METHOD, Server, as_base64, predict_message
from workload import Arrays, Workloads

ROWS = 1024  # Enough that a client in Python can send far more than the server can answer.
OVERLOAD = 3
SECONDS = 6
ROUNDS = 3
DEADLINES = (0.1, 0.5)
PATIENT = 60.0
BURST_CALLS = 1000
IDLE_SECONDS = 5

Send = Callable[[float], Awaitable[bool]]  # Whether the answer came within so many seconds.


def rows_of(files: Workloads, count: int) -> Arrays:
    inputs = files.read_calls()["b128"][0].inputs
    return {key: np.resize(array, count) for key, array in inputs.items()}


def open_channel(server: Server) -> grpc.aio.Channel:
    return grpc.aio.insecure_channel(f"{HOST}:{server.grpc_port}", CHANNEL_OPTIONS)


def grpc_sender(channel: grpc.aio.Channel, inputs: Arrays) -> Send:
    predict, message = channel.unary_unary(PREDICT_METHOD), predict_message(inputs)

    async def send(timeout: float) -> bool:
        return await predict(message, timeout=timeout).code() == grpc.StatusCode.OK

    return send


def rest_sender(server: Server, inputs: Arrays) -> Send:
    """HTTP tells the server no deadline. The client hangs up when its time is over."""
    (records,) = inputs.values()
    body = json.dumps({"instances": list(map(as_base64, records))})
    head = f"POST /v1/models/model:predict HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    request = (head + body).encode()

    async def exchange() -> bool:
        reader, writer = await asyncio.open_connection(HOST, server.rest_port)
        try:
            writer.write(request)
            return (await reader.read()).startswith(b"HTTP/1.1 200")
        finally:
            writer.transport.abort()

    async def send(timeout: float) -> bool:
        try:
            return await asyncio.wait_for(exchange(), timeout)
        except asyncio.TimeoutError:
            return False

    return send


async def capacity_of(send: Send) -> float:
    """Answers a second, to a few clients that each wait for theirs."""
    start = time.monotonic()

    async def client() -> int:
        answers = 0
        while time.monotonic() - start < SECONDS / 3:
            answers += await send(PATIENT)
        return answers

    return sum(await asyncio.gather(*(client() for _ in range(4)))) / (time.monotonic() - start)


async def offer(send: Send, rate: float, deadline: float) -> tuple[float, float]:
    """Sends at random times, whatever comes back. Gives what was sent and in time, a second."""
    gaps, calls = random.Random(0), []
    start = due = time.monotonic()
    while due - start < SECONDS:
        calls.append(asyncio.ensure_future(send(deadline)))
        due += gaps.expovariate(rate)
        await asyncio.sleep(due - time.monotonic())
    sent = len(calls) / (time.monotonic() - start)
    in_time = sum(await asyncio.gather(*calls))
    return sent, in_time / (time.monotonic() - start)


async def overload(send: Send, deadline: float) -> list[float]:
    """The capacity, and the shares of it that were sent and in time, as medians of some rounds.

    The machine's speed drifts, so a round's capacity is the mean of those before and after it.
    """
    rounds = []
    before = await capacity_of(send)
    for _ in range(ROUNDS):
        sent, in_time = await offer(send, OVERLOAD * before, deadline)
        after = await capacity_of(send)
        capacity, before = (before + after) / 2, after
        rounds.append((capacity, sent / capacity, in_time / capacity))
    return list(np.median(rounds, axis=0))


def report_overload(server: Server, files: Workloads) -> None:
    async def measure() -> None:
        inputs = rows_of(files, ROWS)
        async with open_channel(server) as channel:
            senders = {"gRPC": grpc_sender(channel, inputs), "REST": rest_sender(server, inputs)}
            for protocol, send in senders.items():
                for deadline in DEADLINES:
                    capacity, sent, in_time = await overload(send, deadline)
                    cells = f"{capacity:.0f} | {sent:.1f} | {in_time:.0%}"
                    print(f"| {protocol} | {deadline * 1000:.0f} | {cells} |")

    print(
        "\n| calls | deadline, ms | capacity, a second | sent, x capacity | in time, of capacity |"
    )
    print("| --- | --: | --: | --: | --: |")
    with server.as_client():
        asyncio.run(measure())


def report_burst(server: Server, files: Workloads) -> None:
    async def burst(sizes: list[int]) -> int:
        async with open_channel(server) as channel:
            senders = {size: grpc_sender(channel, rows_of(files, size)) for size in set(sizes)}
            return sum(await asyncio.gather(*(senders[size](PATIENT) for size in sizes)))

    with server.as_client():
        asyncio.run(burst([1]))
        before = server.resident_megabytes()
        sizes = random.Random(0).choices([1, 30, 100, 300, 900, 3000, 8000], k=BURST_CALLS)
        answers = asyncio.run(burst(sizes))
    peak = server.resident_megabytes("VmHWM")
    time.sleep(IDLE_SECONDS)
    after = server.resident_megabytes()
    print(
        f"\nA burst of {BURST_CALLS} calls with batching, {answers} of them answered:",
        f"{before:.0f} MiB before, {peak:.0f} at most, and {after:.0f} after {IDLE_SECONDS} idle",
        f"seconds ({after - before:+.0f}).",
    )
