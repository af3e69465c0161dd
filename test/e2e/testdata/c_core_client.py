"""A proxyless client on gRPC's C core.

Each line of input is a call: a service, a method, and then the names and values of headers.
Each line of output is the reply's "backend" header, or the error.
"""

import sys

import grpc

channels = {}
for line in sys.stdin:
    service, method, *headers = line.split()
    if service not in channels:
        channels[service] = grpc.insecure_channel("xds:///" + service)

    try:
        _, call = channels[service].unary_unary(method).with_call(b"", metadata=list(zip(headers[::2], headers[1::2])))
        print(dict(call.initial_metadata())["backend"], flush=True)
    except grpc.RpcError as error:
        print("error:", error.code().name, repr(error.details()), flush=True)
