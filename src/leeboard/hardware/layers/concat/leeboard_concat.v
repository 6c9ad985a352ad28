// Takes its BEATS from each input in turn, and widens the elements to OUT_BITS.
// Parameters with an entry for each input have input 0 lowest.
module leeboard_concat #(
    parameter integer             LANES      = 2,
    parameter integer             INPUTS     = 2,
    parameter     [32*INPUTS-1:0] BEATS      = {INPUTS{32'd1}},
    parameter     [32*INPUTS-1:0] IN_BITS    = {INPUTS{32'd4}},
    parameter     [   INPUTS-1:0] IN_SIGNED  = 0,
    parameter     [   INPUTS-1:0] IN_BIPOLAR = 0,  // and to be sent as a number
    parameter integer             IN_WIDTH   = 16,  // of all inputs together
    parameter integer             OUT_BITS   = 4
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire [      IN_WIDTH-1:0] in_data,
    input  wire [        INPUTS-1:0] in_valid,
    output wire [        INPUTS-1:0] in_ready,
    output wire [LANES*OUT_BITS-1:0] out_data,
    output wire                      out_valid,
    input  wire                      out_ready,
    output wire                      busy
);
  localparam integer WIDTH = LANES * OUT_BITS;

  function integer offset(input integer index);
    integer j;
    begin
      offset = 0;
      for (j = 0; j < index; j = j + 1) offset = offset + LANES * IN_BITS[32*j+:32];
    end
  endfunction

  wire [INPUTS-1:0] turn;
  wire valid = |(in_valid & turn);
  wire room;

  assign in_ready = {INPUTS{room}} & turn;
  assign busy = 1'b0;

  genvar i;
  generate
    for (i = 0; i < INPUTS; i = i + 1) begin : part
      localparam integer BITS = IN_BITS[32*i+:32];
      localparam integer OFFSET = offset(i);
      wire [WIDTH-1:0] beat, chosen;
      leeboard_resize #(
          .LANES(LANES), .IN_BITS(BITS), .SIGNED(IN_SIGNED[i]), .BIPOLAR(IN_BIPOLAR[i]),
          .OUT_BITS(OUT_BITS)
      ) resize (.codes(in_data[OFFSET+:LANES*BITS]), .values(beat));
      if (i == 0) begin : first
        assign chosen = beat;
      end else begin : later
        assign chosen = turn[i] ? beat : part[i-1].chosen;
      end
    end
  endgenerate

  leeboard_turns #(.PARTS(INPUTS), .BEATS(BEATS)) turns (
      .clk(clk), .rst(rst), .step(valid && room), .turn(turn));
  leeboard_register #(.WIDTH(WIDTH)) beats (
      .clk(clk), .rst(rst), .in_data(part[INPUTS-1].chosen), .in_valid(valid), .in_ready(room),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready));
endmodule
