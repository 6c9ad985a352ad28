// Streams a batch from memory. It asks for a burst only when it has room for all of it, so it never
// holds up the bus. UNIT_BYTES divides both BUS_BYTES and BEAT_BYTES.
module leeboard_dma_reader #(
    parameter integer ADDRESS_BITS = 32,
    parameter integer BUS_BYTES    = 8,
    parameter integer BEAT_BYTES   = 1,
    parameter integer UNIT_BYTES   = 1,
    parameter integer BEATS        = 1
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    clear,      // between batches, while nothing is on the bus
    input  wire                    enable,     // new bursts may start
    input  wire [ADDRESS_BITS-1:0] base,
    input  wire [            31:0] frames,
    output wire [            31:0] remaining,
    output wire                    quiet,      // nothing is on the bus
    output wire [ADDRESS_BITS-1:0] araddr,
    output wire [             7:0] arlen,
    output reg                     arvalid,
    input  wire                    arready,
    input  wire [ 8*BUS_BYTES-1:0] rdata,
    input  wire                    rvalid,
    output wire [8*BEAT_BYTES-1:0] out_data,
    output wire                    out_valid,
    input  wire                    out_ready
);
  reg [8:0] reserved, awaited;  // words: asked for and not passed on; asked for and not received
  wire [6:0] words;
  wire [8*BUS_BYTES-1:0] word;
  wire [BUS_BYTES-1:0] last_strobe;
  wire [4:0] ignored;
  wire burst_valid, word_valid, word_ready, beat_valid, more;
  wire asked = arvalid && arready;
  wire [8:0] added = asked ? {2'b0, words} : 9'd0;
  wire unused = &{ignored, last_strobe};

  assign arlen = {1'b0, words - 1'b1};
  assign quiet = !arvalid && awaited == 0;
  // The last word may reach beyond the batch.
  assign out_valid = beat_valid && more;

  leeboard_bursts #(.ADDRESS_BITS(ADDRESS_BITS), .BUS_BYTES(BUS_BYTES), .FRAME_BYTES(BEATS * BEAT_BYTES)) bursts (
      .clk(clk), .clear(clear), .base(base), .frames(frames), .step(asked), .valid(burst_valid),
      .address(araddr), .words(words), .last(ignored[0]), .last_strobe(last_strobe), .finished(ignored[1]));
  leeboard_fifo #(.WIDTH(8 * BUS_BYTES), .DEPTH(256)) buffer (
      .clk(clk), .rst(clear), .in_data(rdata), .in_valid(rvalid), .in_ready(ignored[2]),
      .out_data(word), .out_valid(word_valid), .out_ready(word_ready), .busy(ignored[3]));
  leeboard_width_converter #(
      .UNIT_BITS(8 * UNIT_BYTES), .IN_UNITS(BUS_BYTES / UNIT_BYTES), .OUT_UNITS(BEAT_BYTES / UNIT_BYTES)
  ) beats (
      .clk(clk), .rst(clear), .in_data(word), .in_valid(word_valid), .in_ready(word_ready),
      .out_data(out_data), .out_valid(beat_valid), .out_ready(out_ready && more), .busy(ignored[4]));
  leeboard_batch #(.BEATS(BEATS)) batch (
      .clk(clk), .clear(clear), .frames(frames), .step(out_valid && out_ready), .more(more),
      .remaining(remaining));

  always @(posedge clk)
    if (rst || clear) begin
      arvalid  <= 1'b0;
      reserved <= 0;
      awaited  <= 0;
    end else begin
      arvalid  <= arvalid ? !arready : enable && burst_valid && reserved <= 9'd192;
      reserved <= reserved + added - {8'b0, word_valid && word_ready};
      awaited  <= awaited + added - {8'b0, rvalid};
    end
endmodule
