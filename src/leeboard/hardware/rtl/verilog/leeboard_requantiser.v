// For each lane: ((x * multiplier + addend) >> SHIFT) + carry + BIAS, clipped.
//
// The carry makes the rounding mode. It is the bit of CARRIES that is picked by whether the dropped
// bits are all ones, whether the rest is negative, and whether it is odd. The constants are in
// <FILES>_multipliers.mem, _addends.mem, _lows.mem and _highs.mem.
module leeboard_requantiser #(
    parameter integer LANES           = 1,
    parameter integer FOLDS           = 1,  // beats until the constants repeat
    parameter integer IN_BITS         = 8,
    parameter [0:0]   IN_SIGNED       = 1'b0,
    parameter integer OUT_BITS        = 8,
    parameter [0:0]   OUT_SIGNED      = 1'b0,
    parameter integer BIAS            = 0,
    parameter integer MULTIPLIER_BITS = 8,
    parameter [0:0]   POWERS_OF_TWO   = 1'b0,  // each multiplier is one, or zero
    parameter integer ADDEND_BITS     = 8,
    parameter integer SHIFT           = 1,
    parameter integer CARRIES         = 0,
    parameter integer PIPELINING      = 1,  // 0: shallow, 1: standard, 2: deep
    parameter         RAM_STYLE       = "auto",
    parameter         FILES           = ""
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire                      in_valid,
    input  wire [ LANES*IN_BITS-1:0] in_data,
    output wire                      out_valid,
    output wire [LANES*OUT_BITS-1:0] out_data
);
  function integer larger(input integer left, input integer right);
    larger = left > right ? left : right;
  endfunction

  localparam integer X_BITS = IN_SIGNED ? IN_BITS : IN_BITS + 1;
  localparam integer SUM_BITS = larger(larger(X_BITS + MULTIPLIER_BITS - 1, ADDEND_BITS), SHIFT) + 1;
  localparam integer KEPT_BITS = SUM_BITS - SHIFT;
  localparam integer BIAS_BITS = $clog2((BIAS < 0 ? -BIAS : BIAS) + 1);
  localparam integer LEVEL_BITS = larger(larger(KEPT_BITS, BIAS_BITS + 1), OUT_BITS) + 1;
  localparam [7:0] CARRY_TABLE = CARRIES[7:0];

  // The constants take a cycle, then comes the product, and then the rounding and the clip.
  localparam integer PRODUCT_CYCLES = PIPELINING == 0 ? 1 : PIPELINING == 1 ? 3
      : !POWERS_OF_TWO ? 4 : FOLDS > 1 ? 3 : 1;
  localparam integer STAGE_CYCLES = PIPELINING > 0 ? 1 : 0;
  localparam integer CYCLES = 1 + PRODUCT_CYCLES + 2 * STAGE_CYCLES;
  localparam integer ADDENDS_READ = PRODUCT_CYCLES > 1 ? 1 : 0;
  localparam integer LIMITS_READ = PRODUCT_CYCLES;

  reg [CYCLES-1:0] held;
  wire [CYCLES:0] valid = {held, in_valid};
  reg [LANES*IN_BITS-1:0] codes;
  wire [LANES*OUT_BITS-1:0] low_codes, high_codes;
  wire [LANES*X_BITS-1:0] values;
  wire [LANES*MULTIPLIER_BITS-1:0] multipliers;
  wire [LANES*ADDEND_BITS-1:0] addends;
  wire [LANES*OUT_BITS-1:0] stored_lows, stored_highs;
  wire [LANES*LEVEL_BITS-1:0] lows, highs;
  wire [LEVEL_BITS-1:0] bias;

  assign out_valid = valid[CYCLES];

  always @(posedge clk) begin
    held <= rst ? 0 : valid[CYCLES-1:0];
    if (in_valid) codes <= in_data;
  end

  leeboard_cyclic_rom #(
      .WIDTH(LANES * MULTIPLIER_BITS), .WORDS(FOLDS), .RAM_STYLE(RAM_STYLE),
      .FILE(FILES != 0 ? {FILES, "_multipliers.mem"} : 0)
  ) multiplier_rom (.clk(clk), .rst(rst), .read(in_valid), .data(multipliers));
  leeboard_cyclic_rom #(
      .WIDTH(LANES * ADDEND_BITS), .WORDS(FOLDS), .RAM_STYLE(RAM_STYLE),
      .FILE(FILES != 0 ? {FILES, "_addends.mem"} : 0)
  ) addend_rom (.clk(clk), .rst(rst), .read(valid[ADDENDS_READ]), .data(addends));
  leeboard_cyclic_rom #(
      .WIDTH(LANES * OUT_BITS), .WORDS(FOLDS), .RAM_STYLE(RAM_STYLE),
      .FILE(FILES != 0 ? {FILES, "_lows.mem"} : 0)
  ) low_rom (.clk(clk), .rst(rst), .read(valid[LIMITS_READ]), .data(stored_lows));
  leeboard_cyclic_rom #(
      .WIDTH(LANES * OUT_BITS), .WORDS(FOLDS), .RAM_STYLE(RAM_STYLE),
      .FILE(FILES != 0 ? {FILES, "_highs.mem"} : 0)
  ) high_rom (.clk(clk), .rst(rst), .read(valid[LIMITS_READ]), .data(stored_highs));
  leeboard_delay #(.WIDTH(2 * LANES * OUT_BITS), .CYCLES(STAGE_CYCLES)) delay_limits (
      .clk(clk), .rst(1'b0), .data({stored_lows, stored_highs}), .delayed({low_codes, high_codes}));

  leeboard_resize #(.LANES(LANES), .IN_BITS(IN_BITS), .SIGNED(IN_SIGNED), .OUT_BITS(X_BITS))
      resize_inputs (.codes(codes), .values(values));
  leeboard_resize #(.LANES(LANES), .IN_BITS(OUT_BITS), .SIGNED(OUT_SIGNED), .OUT_BITS(LEVEL_BITS))
      resize_lows (.codes(low_codes), .values(lows));
  leeboard_resize #(.LANES(LANES), .IN_BITS(OUT_BITS), .SIGNED(OUT_SIGNED), .OUT_BITS(LEVEL_BITS))
      resize_highs (.codes(high_codes), .values(highs));
  leeboard_resize #(.IN_BITS(32), .SIGNED(1'b1), .OUT_BITS(LEVEL_BITS))
      resize_bias (.codes(BIAS), .values(bias));

  genvar l;
  generate
    for (l = 0; l < LANES; l = l + 1) begin : lane
      wire [SUM_BITS-1:0] sum;
      wire negative = sum[SUM_BITS-1];
      wire carry = CARRY_TABLE[{&sum[SHIFT-1:0], negative, sum[SHIFT]}];
      wire signed [LEVEL_BITS-1:0] low = lows[l*LEVEL_BITS+:LEVEL_BITS];
      wire signed [LEVEL_BITS-1:0] high = highs[l*LEVEL_BITS+:LEVEL_BITS];
      wire [LEVEL_BITS-1:0] rounded = {{LEVEL_BITS - KEPT_BITS{negative}}, sum[SUM_BITS-1:SHIFT]}
          + bias + {{LEVEL_BITS - 1{1'b0}}, carry};
      wire signed [LEVEL_BITS-1:0] level;
      wire [OUT_BITS-1:0] clipped = level < low ? low[OUT_BITS-1:0]
          : level > high ? high[OUT_BITS-1:0] : level[OUT_BITS-1:0];
      wire [X_BITS-1:0] value = values[l*X_BITS+:X_BITS];
      wire [MULTIPLIER_BITS-1:0] multiplier = multipliers[l*MULTIPLIER_BITS+:MULTIPLIER_BITS];
      wire [ADDEND_BITS-1:0] constant = addends[l*ADDEND_BITS+:ADDEND_BITS];

      if (POWERS_OF_TWO) begin : shifting
        leeboard_shifted_sum #(
            .A_BITS(X_BITS), .B_BITS(MULTIPLIER_BITS), .C_BITS(ADDEND_BITS), .SUM_BITS(SUM_BITS),
            .CYCLES(PRODUCT_CYCLES)
        ) shift (.clk(clk), .a(value), .b(multiplier), .c(constant), .sum(sum));
      end else begin : multiplying
        leeboard_wide_product #(
            .A_BITS(X_BITS), .B_BITS(MULTIPLIER_BITS), .C_BITS(ADDEND_BITS), .SUM_BITS(SUM_BITS),
            .CYCLES(PRODUCT_CYCLES)
        ) multiply (.clk(clk), .a(value), .b(multiplier), .c(constant), .sum(sum));
      end

      leeboard_delay #(.WIDTH(LEVEL_BITS), .CYCLES(STAGE_CYCLES)) delay_level (
          .clk(clk), .rst(1'b0), .data(rounded), .delayed(level));
      leeboard_delay #(.WIDTH(OUT_BITS), .CYCLES(STAGE_CYCLES)) delay_result (
          .clk(clk), .rst(1'b0), .data(clipped), .delayed(out_data[l*OUT_BITS+:OUT_BITS]));
    end
  endgenerate
endmodule
