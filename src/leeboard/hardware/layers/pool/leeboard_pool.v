// Reduces each TAPS beats to one, lane by lane: their maximum, or their sum shifted right.
module leeboard_pool #(
    parameter integer PE         = 2,
    parameter integer TAPS       = 4,
    parameter [0:0]   MAXIMUM    = 1'b1,
    parameter integer SHIFT      = 0,
    parameter integer IN_BITS    = 4,
    parameter [0:0]   IN_SIGNED  = 1'b0,
    parameter [0:0]   IN_BIPOLAR = 1'b0,  // and to be sent as a number
    parameter [0:0]   IN_FLOAT   = 1'b0,
    parameter integer OUT_BITS   = 4,
    parameter integer DELAY      = 0,  // registers after the input
    parameter integer QUEUE      = 1
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire [ PE*IN_BITS-1:0] in_data,
    input  wire                   in_valid,
    output wire                   in_ready,
    output wire [PE*OUT_BITS-1:0] out_data,
    output wire                   out_valid,
    input  wire                   out_ready,
    output wire                   busy
);
  wire [PE*OUT_BITS-1:0] result;
  wire [PE*IN_BITS-1:0] codes;
  wire room, last_tap, step, last_step;
  wire take = in_valid && in_ready;
  reg restart, push;

  assign in_ready = room || !last_tap;

  always @(posedge clk) begin
    push <= !rst && step && last_step;
    if (rst) restart <= 1'b1;
    else if (step) restart <= last_step;
  end

  leeboard_delay #(.CYCLES(DELAY)) delay_step (.clk(clk), .rst(rst), .data(take), .delayed(step));
  leeboard_delay #(.WIDTH(PE * IN_BITS + 1), .CYCLES(DELAY)) delay_beat (
      .clk(clk), .rst(1'b0), .data({in_data, last_tap}), .delayed({codes, last_step}));

  genvar p;
  generate
    for (p = 0; p < PE; p = p + 1) begin : lane
      wire [IN_BITS-1:0] code = codes[p*IN_BITS+:IN_BITS];
      if (MAXIMUM) begin : maximum
        reg [IN_BITS-1:0] best;
        wire [IN_BITS-1:0] key, best_key;
        wire unused = &SHIFT;
        leeboard_order_key #(.BITS(IN_BITS), .SIGNED(IN_SIGNED), .FLOAT(IN_FLOAT)) order_new (
            .code(code), .key(key));
        leeboard_order_key #(.BITS(IN_BITS), .SIGNED(IN_SIGNED), .FLOAT(IN_FLOAT)) order_best (
            .code(best), .key(best_key));
        leeboard_resize #(
            .IN_BITS(IN_BITS), .SIGNED(IN_SIGNED), .BIPOLAR(IN_BIPOLAR), .OUT_BITS(OUT_BITS)
        ) resize (.codes(best), .values(result[p*OUT_BITS+:OUT_BITS]));
        always @(posedge clk) if (step && (restart || key > best_key)) best <= code;
      end else begin : sum
        localparam integer SUM_BITS = SHIFT + OUT_BITS;
        reg [SUM_BITS-1:0] total;
        wire [SUM_BITS-1:0] value;
        wire unused = IN_FLOAT;
        leeboard_resize #(
            .IN_BITS(IN_BITS), .SIGNED(IN_SIGNED), .BIPOLAR(IN_BIPOLAR), .OUT_BITS(SUM_BITS)
        ) resize (.codes(code), .values(value));
        assign result[p*OUT_BITS+:OUT_BITS] = total[SHIFT+:OUT_BITS];
        always @(posedge clk) if (step) total <= (restart ? {SUM_BITS{1'b0}} : total) + value;
      end
    end
  endgenerate

  leeboard_counter #(.COUNT(TAPS)) taps (.clk(clk), .rst(rst), .step(take), .last(last_tap));
  leeboard_queue #(.WIDTH(PE * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(room), .reserve(take && last_tap), .push(push), .result(result),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
