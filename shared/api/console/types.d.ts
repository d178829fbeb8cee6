type Maybe<T> = T | null | undefined;
type Child = Maybe<Node | string | number | false> | Child[];
type Query = Record<string, Maybe<string | number | boolean>>;
type Column<Row> = [heading: string, cell: (row: Row) => Child, style?: string];

/** `signal` aborts when the operator leaves the page. */
type Page = (params: Record<string, string>, signal: AbortSignal) => Promise<Child>;

// These two come from routes that the OpenAPI document does not describe.

interface Session {
  csrf: string;
  keyId: string;
  name: string | null;
  role: Api.Role;
  tenant: string | null;
  /** By the stack's clock, when the console was loaded. */
  now: string;
  channels: Api.Channel[];
}

interface Captured extends Pick<Api.Preview, "channel" | "subject" | "text" | "html"> {
  to: string;
  from: string | null;
  messageId: string;
  tenant: string;
  sentAt: string;
}
