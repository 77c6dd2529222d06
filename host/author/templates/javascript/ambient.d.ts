// The types of what globals.js adds.

declare var console: Record<"debug" | "log" | "info" | "warn" | "error", (...values: unknown[]) => void>;

declare var TextDecoder: new (label?: string, options?: TextDecoderOptions) => TextDecoder;
interface TextDecoder {
  readonly encoding: string;
  decode(input?: BufferSource, options?: TextDecodeOptions): string;
}
type BufferSource = ArrayBufferView | ArrayBuffer;
type TextDecoderOptions = { fatal?: boolean; ignoreBOM?: boolean };
type TextDecodeOptions = { stream?: boolean };

declare var TextEncoder: new () => TextEncoder;
interface TextEncoder {
  readonly encoding: string;
  encode(input?: string): Uint8Array;
  encodeInto(input: string, destination: Uint8Array): TextEncoderEncodeIntoResult;
}
type TextEncoderEncodeIntoResult = { read: number; written: number };
