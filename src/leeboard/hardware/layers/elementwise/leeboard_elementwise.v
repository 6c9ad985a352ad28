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
    parameter [0:0]   IN_DSPS       = 1'b0,
    parameter integer DELAY         = 0,  // more registers before the arithmetic
    parameter integer CYCLES        = 0,  // of a product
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
  wire [ PE*LEFT_BITS-1:0] left;
  wire [PE*RIGHT_BITS-1:0] right;
  wire [  PE*OUT_BITS-1:0] result;
  wire room, push;
  wire take = in_valid[0] && in_ready[0];

  always @(posedge clk) if (take) left_codes <= in_data[PE*LEFT_BITS-1:0];

  leeboard_delay #(.CYCLES(1 + DELAY + CYCLES)) delay_step (
      .clk(clk), .rst(rst), .data(take), .delayed(push));
  leeboard_delay #(.WIDTH(PE * (LEFT_BITS + RIGHT_BITS)), .CYCLES(DELAY)) delay_operands (
      .clk(clk), .rst(1'b0), .data({left_codes, right_codes}), .delayed({left, right}));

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
      wire [ LEFT_BITS-1:0] one = left[p*LEFT_BITS+:LEFT_BITS];
      wire [RIGHT_BITS-1:0] other = right[p*RIGHT_BITS+:RIGHT_BITS];
      wire [VALUE_BITS-1:0] value;

      if (MULTIPLY) begin : multiplying
        wire [LEFT_BITS+RIGHT_BITS-1:0] product;
        wire unused = SUBTRACT;
        leeboard_product #(
            .A_BITS(LEFT_BITS), .A_SIGNED(LEFT_SIGNED), .A_BIPOLAR(LEFT_BIPOLAR), .B_BITS(RIGHT_BITS),
            .B_SIGNED(RIGHT_SIGNED), .B_BIPOLAR(RIGHT_BIPOLAR), .CYCLES(CYCLES), .IN_DSPS(IN_DSPS)
        ) multiply (.clk(clk), .a(one), .b(other), .product(product));
        leeboard_resize #(
            .IN_BITS(LEFT_BITS + RIGHT_BITS), .OUT_BITS(VALUE_BITS),
            .SIGNED(LEFT_SIGNED || LEFT_BIPOLAR || RIGHT_SIGNED || RIGHT_BIPOLAR)
        ) resize (.codes(product), .values(value));
      end else begin : adding
        wire [VALUE_BITS-1:0] a, b;
        wire unused = IN_DSPS;
        assign value = SUBTRACT ? a - b : a + b;
        leeboard_resize #(
            .IN_BITS(LEFT_BITS), .SIGNED(LEFT_SIGNED), .BIPOLAR(LEFT_BIPOLAR), .OUT_BITS(VALUE_BITS)
        ) resize_left (.codes(one), .values(a));
        leeboard_resize #(
            .IN_BITS(RIGHT_BITS), .SIGNED(RIGHT_SIGNED), .BIPOLAR(RIGHT_BIPOLAR),
            .OUT_BITS(VALUE_BITS)
        ) resize_right (.codes(other), .values(b));
      end

      assign result[p*OUT_BITS+:OUT_BITS] =
          OUT_BIPOLAR ? {OUT_BITS{!value[VALUE_BITS-1]}} : value[OUT_BITS-1:0];
    end
  endgenerate

  leeboard_queue #(.WIDTH(PE * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(room), .reserve(take), .push(push), .result(result),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
