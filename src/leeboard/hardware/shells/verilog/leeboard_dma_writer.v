// Streams a batch into memory. It starts a burst only when it has all of its data, so it never holds
// up the bus. No byte beyond the batch is written. UNIT_BYTES divides BUS_BYTES and BEAT_BYTES.
module leeboard_dma_writer #(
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
    output wire                    finished,   // the last burst has started
    output reg  [ADDRESS_BITS-1:0] awaddr,
    output reg  [             7:0] awlen,
    output reg                     awvalid,
    input  wire                    awready,
    output wire [ 8*BUS_BYTES-1:0] wdata,
    output wire [   BUS_BYTES-1:0] wstrb,
    output wire                    wlast,
    output reg                     wvalid,
    input  wire                    wready,
    input  wire                    bvalid,
    input  wire [8*BEAT_BYTES-1:0] in_data,
    input  wire                    in_valid,
    output wire                    in_ready
);
  reg [8:0] stored;  // words in the buffer that no burst has claimed
  reg [6:0] unsent;  // words of this burst after the present one
  reg [4:0] awaited;  // responses
  reg ends_buffer;
  wire [ADDRESS_BITS-1:0] address;
  wire [6:0] words;
  wire [8*BUS_BYTES-1:0] word;
  wire [BUS_BYTES-1:0] last_strobe;
  wire [2:0] ignored;
  wire burst_valid, last_burst, word_valid, word_ready, beat_ready, more;
  wire start = enable && burst_valid && !awvalid && !wvalid && !awaited[4] && stored >= {2'b0, words};
  wire sent = wvalid && wready;
  wire unused = &ignored;

  assign quiet = awaited == 0;
  assign wlast = unsent == 0;
  assign wstrb = wlast && ends_buffer ? last_strobe : {BUS_BYTES{1'b1}};
  assign in_ready = beat_ready && more;

  leeboard_batch #(.BEATS(BEATS)) batch (
      .clk(clk), .clear(clear), .frames(frames), .step(in_valid && in_ready), .more(more),
      .remaining(remaining));
  // Zeros follow the batch, to fill its last word.
  leeboard_width_converter #(
      .UNIT_BITS(8 * UNIT_BYTES), .IN_UNITS(BEAT_BYTES / UNIT_BYTES), .OUT_UNITS(BUS_BYTES / UNIT_BYTES)
  ) beats (
      .clk(clk), .rst(clear), .in_data(more ? in_data : {8 * BEAT_BYTES{1'b0}}), .in_valid(in_valid || !more),
      .in_ready(beat_ready), .out_data(word), .out_valid(word_valid), .out_ready(word_ready), .busy(ignored[0]));
  leeboard_fifo #(.WIDTH(8 * BUS_BYTES), .DEPTH(256)) buffer (
      .clk(clk), .rst(clear), .in_data(word), .in_valid(word_valid), .in_ready(word_ready),
      .out_data(wdata), .out_valid(ignored[1]), .out_ready(sent), .busy(ignored[2]));
  leeboard_bursts #(.ADDRESS_BITS(ADDRESS_BITS), .BUS_BYTES(BUS_BYTES), .FRAME_BYTES(BEATS * BEAT_BYTES)) bursts (
      .clk(clk), .clear(clear), .base(base), .frames(frames), .step(start), .valid(burst_valid),
      .address(address), .words(words), .last(last_burst), .last_strobe(last_strobe), .finished(finished));

  always @(posedge clk)
    if (start) begin
      awaddr <= address;
      awlen <= {1'b0, words - 1'b1};
      unsent <= words - 1'b1;
      ends_buffer <= last_burst;
    end else if (sent) unsent <= unsent - 1'b1;

  always @(posedge clk)
    if (rst || clear) begin
      awvalid <= 1'b0;
      wvalid  <= 1'b0;
      stored  <= 0;
      awaited <= 0;
    end else begin
      awvalid <= start || (awvalid && !awready);
      wvalid  <= start || (wvalid && !(wready && wlast));
      stored  <= stored + {8'b0, word_valid && word_ready} - (start ? {2'b0, words} : 9'd0);
      awaited <= awaited + {4'b0, start} - {4'b0, bvalid};
    end
endmodule
