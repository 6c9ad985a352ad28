// Adds, subtracts or multiplies, lane by lane. The right operand is a second input or, if INPUTS is
// 1, comes from CONSTANTS, which repeat after FOLDS beats. A second input may be broadcast: each of
// its beats then serves HOLD results, and each run of WORDS beats is gone through REPEATS times.
module leeboard_elementwise #(
    parameter integer PE            = 2,
    parameter integer INPUTS        = 2,
    parameter [0:0]   MULTIPLY      = 1'b0,
    parameter [0:0]   SUBTRACT      = 1'b0,
    parameter integer LEFT_BITS     = 4,
    parameter [0:0]   LEFT_SIGNED   = 1'b0,
    parameter [0:0]   LEFT_BIPOLAR  = 1'b0,
    parameter integer RIGHT_BITS    = 4,
    parameter [0:0]   RIGHT_SIGNED  = 1'b0,
    parameter [0:0]   RIGHT_BIPOLAR = 1'b0,
    parameter integer OUT_BITS      = 5,
    parameter [0:0]   OUT_BIPOLAR   = 1'b0,
    parameter integer QUEUE         = 3,
    parameter integer RIGHT_LANES   = PE,  // or 1, for all the lanes
    parameter integer REPEATS       = 1,
    parameter integer WORDS         = 1,
    parameter integer HOLD          = 1,
    parameter integer FOLDS         = 1,
    parameter         RAM_STYLE     = "auto",
    parameter         CONSTANTS     = ""
) (
    input  wire                                                      clk,
    input  wire                                                      rst,
    input  wire [PE*LEFT_BITS+(INPUTS-1)*RIGHT_LANES*RIGHT_BITS-1:0] in_data,
    input  wire                                         [INPUTS-1:0] in_valid,
    output wire                                         [INPUTS-1:0] in_ready,
    output wire                                    [PE*OUT_BITS-1:0] out_data,
    output wire                                                      out_valid,
    input  wire                                                      out_ready,
    output wire                                                      busy
);
  localparam integer VALUE_BITS = OUT_BIPOLAR ? 2 : OUT_BITS;

  reg  [ PE*LEFT_BITS-1:0] left_codes;
  wire [PE*RIGHT_BITS-1:0] right_codes;
  wire [PE*VALUE_BITS-1:0] left, right;
  wire [  PE*OUT_BITS-1:0] result;
  wire room;
  wire take = in_valid[0] && in_ready[0];
  reg push;

  always @(posedge clk) begin
    push <= !rst && take;
    if (take) left_codes <= in_data[PE*LEFT_BITS-1:0];
  end

  genvar p;
  generate
    if (INPUTS == 1) begin : constant
      wire unused = &{REPEATS, WORDS, HOLD};
      assign in_ready = room;
      leeboard_cyclic_rom #(
          .WIDTH(PE * RIGHT_BITS), .WORDS(FOLDS), .RAM_STYLE(RAM_STYLE), .FILE(CONSTANTS)
      ) memory (.clk(clk), .rst(rst), .read(take), .data(right_codes));
    end else begin : joined
      // A beat of the right input waits in a register until its first partner comes.
      localparam integer WIDTH = RIGHT_LANES * RIGHT_BITS;
      reg [WIDTH-1:0] codes;
      reg waiting;
      wire [WIDTH-1:0] incoming = in_data[PE*LEFT_BITS+:WIDTH];
      wire [WIDTH-1:0] operand;
      wire needs_beat;
      wire unused = &{FOLDS, RAM_STYLE, CONSTANTS};
      assign right_codes = {PE / RIGHT_LANES{operand}};
      assign in_ready = {!waiting, room && (!needs_beat || waiting || in_valid[1])};
      always @(posedge clk) begin
        if (in_valid[1] && !waiting) codes <= incoming;
        waiting <= !rst && (waiting || in_valid[1]) && !(take && needs_beat);
      end

      if (REPEATS * HOLD == 1) begin : paired
        wire unused_words = &WORDS;
        assign needs_beat = 1'b1;
        assign operand = codes;
      end else begin : broadcast
        leeboard_replay #(.WIDTH(WIDTH), .REPEATS(REPEATS), .WORDS(WORDS), .HOLD(HOLD)) replay (
            .clk(clk), .rst(rst), .step(take), .needs_beat(needs_beat),
            .beat(waiting ? codes : incoming), .data(operand));
      end
    end

    for (p = 0; p < PE; p = p + 1) begin : lane
      wire signed [VALUE_BITS-1:0] a = left[p*VALUE_BITS+:VALUE_BITS];
      wire signed [VALUE_BITS-1:0] b = right[p*VALUE_BITS+:VALUE_BITS];
      wire signed [VALUE_BITS-1:0] value = MULTIPLY ? a * b : SUBTRACT ? a - b : a + b;
      assign result[p*OUT_BITS+:OUT_BITS] =
          OUT_BIPOLAR ? {OUT_BITS{!value[VALUE_BITS-1]}} : value[OUT_BITS-1:0];
    end
  endgenerate

  leeboard_resize #(
      .LANES(PE), .IN_BITS(LEFT_BITS), .SIGNED(LEFT_SIGNED), .BIPOLAR(LEFT_BIPOLAR),
      .OUT_BITS(VALUE_BITS)
  ) resize_left (.codes(left_codes), .values(left));
  leeboard_resize #(
      .LANES(PE), .IN_BITS(RIGHT_BITS), .SIGNED(RIGHT_SIGNED), .BIPOLAR(RIGHT_BIPOLAR),
      .OUT_BITS(VALUE_BITS)
  ) resize_right (.codes(right_codes), .values(right));
  leeboard_queue #(.WIDTH(PE * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(room), .reserve(take), .push(push), .result(result),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
