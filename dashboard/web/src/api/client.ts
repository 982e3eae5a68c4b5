import { Code, ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { DashboardService } from "../gen/dashboard_pb";

/** The session fills this in. */
export const credentials: { token?: string; onRejected?: () => void } = {};

function rethrow(error: unknown): never {
  if (ConnectError.from(error).code === Code.Unauthenticated) credentials.onRejected?.();
  throw error;
}

async function* guarded<T>(messages: AsyncIterable<T>): AsyncIterable<T> {
  try {
    yield* messages;
  } catch (error) {
    rethrow(error);
  }
}

const authenticate: Interceptor = (next) => async (request) => {
  if (credentials.token) request.header.set("Authorization", `Bearer ${credentials.token}`);
  const response = await next(request).catch(rethrow);
  return response.stream ? { ...response, message: guarded(response.message) } : response;
};

export const api = createClient(
  DashboardService,
  createConnectTransport({ baseUrl: "/", useBinaryFormat: true, interceptors: [authenticate] }),
);

const refusals = [
  Code.PermissionDenied,
  Code.Unauthenticated,
  Code.NotFound,
  Code.InvalidArgument,
  Code.FailedPrecondition,
  Code.Unimplemented,
];

/** True if the server has answered no, and false if it has not managed to answer. */
export function isRefusal(error: ConnectError): boolean {
  return refusals.includes(error.code);
}

export function explain(failure: unknown): string {
  const error = ConnectError.from(failure);
  // fetch reports each failure of the network so, in words that differ by browser.
  return error.cause instanceof TypeError ? "The dashboard's server does not answer." : error.rawMessage;
}
