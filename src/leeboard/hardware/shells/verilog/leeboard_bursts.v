// Cuts a buffer of `frames` frames at `base` into bursts. None crosses a multiple of 64 words, so
// none crosses 4 kB on a bus of up to 512 bits. `clear` must last for four cycles.
module leeboard_bursts #(
    parameter integer ADDRESS_BITS = 32,
    parameter integer BUS_BYTES    = 8,
    parameter integer FRAME_BYTES  = 1
) (
    input  wire                    clk,
    input  wire                    clear,
    input  wire [ADDRESS_BITS-1:0] base,
    input  wire [            31:0] frames,
    input  wire                    step,
    output reg                     valid,
    output wire [ADDRESS_BITS-1:0] address,
    output reg  [             6:0] words,
    output reg                     last,         // this burst ends the buffer
    output reg  [   BUS_BYTES-1:0] last_strobe,  // the bytes of the last word that are in the buffer
    output reg                     finished
);
  localparam integer SHIFT = $clog2(BUS_BYTES);
  localparam integer SIZE_BITS = $clog2(FRAME_BYTES + 1);
  localparam integer BYTES_BITS = 32 + SIZE_BITS;
  localparam integer COUNT_BITS = BYTES_BITS - SHIFT;
  localparam integer PLACE_BITS = ADDRESS_BITS - SHIFT;

  reg [BYTES_BITS-1:0] bytes;
  reg [COUNT_BITS-1:0] left;
  reg [PLACE_BITS-1:0] place;
  wire ragged = bytes[SHIFT-1:0] != 0;
  wire [6:0] room = 7'd64 - {1'b0, place[5:0]};
  wire ends = left[COUNT_BITS-1:7] == 0 && left[6:0] <= room;
  wire unused = &base[SHIFT-1:0];

  assign address = {place, {SHIFT{1'b0}}};

  always @(posedge clk) begin
    bytes <= frames * FRAME_BYTES[SIZE_BITS-1:0];
    last_strobe <= ragged ? ~({BUS_BYTES{1'b1}} << bytes[SHIFT-1:0]) : {BUS_BYTES{1'b1}};
    words <= ends ? left[6:0] : room;
    last <= ends;
    valid <= !clear && !step && left != 0;
    finished <= !clear && left == 0;
    if (clear) begin
      place <= base[ADDRESS_BITS-1:SHIFT];
      left  <= bytes[BYTES_BITS-1:SHIFT] + {{(COUNT_BITS - 1) {1'b0}}, ragged};
    end else if (step) begin
      place <= place + {{(PLACE_BITS - 7) {1'b0}}, words};
      left  <= left - {{(COUNT_BITS - 7) {1'b0}}, words};
    end
  end
endmodule
