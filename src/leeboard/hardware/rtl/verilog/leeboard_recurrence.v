// Finds one bit a cycle of floor(sqrt(operand)) if ROOT, or else of 2**(START + STEPS) / operand,
// for an operand above 2**START. The result is there for one cycle, STEPS cycles after the operand.
//
// Operands are at least SPACING cycles apart, so one subtractor serves for so many steps.
module leeboard_recurrence #(
    parameter [0:0]   ROOT         = 1'b0,
    parameter integer OPERAND_BITS = 8,  // 2 * STEPS for a root
    parameter integer START        = 0,
    parameter integer STEPS        = 4,
    parameter integer SPACING      = 2
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    in_valid,
    input  wire [OPERAND_BITS-1:0] operand,
    output wire                    out_valid,
    output wire [       STEPS-1:0] result
);
  localparam integer STAGES = (STEPS - 1) / SPACING + 1;
  localparam integer BITS = ROOT ? STEPS + 2 : OPERAND_BITS + 1;
  localparam [BITS-1:0] FIRST_REST = ROOT ? 0 : {{BITS - 1{1'b0}}, 1'b1} << START;

  reg  [STEPS-1:0] under_way;
  wire [  STEPS:0] stepping = {under_way, in_valid};

  always @(posedge clk) under_way <= rst ? 0 : stepping[STEPS-1:0];

  genvar s;
  generate
    for (s = 0; s < STAGES; s = s + 1) begin : stage
      reg [OPERAND_BITS-1:0] held;
      reg [BITS-1:0] rest;
      reg [STEPS-1:0] found;
      wire [OPERAND_BITS-1:0] old_held;
      wire [BITS-1:0] old_rest, grown, trial;
      wire [STEPS-1:0] old_found;
      wire [BITS:0] difference = {1'b0, grown} - {1'b0, trial};
      wire loads = stepping[s*SPACING];
      wire unused = &{old_found, old_rest};

      if (s == 0) begin : first
        assign {old_held, old_rest, old_found} =
            loads ? {operand, FIRST_REST, {STEPS{1'b0}}} : {held, rest, found};
      end else begin : later
        assign {old_held, old_rest, old_found} = loads || SPACING == 1
            ? {stage[s-1].held, stage[s-1].rest, stage[s-1].found} : {held, rest, found};
      end

      if (ROOT) begin : rooting
        assign grown = {old_rest[BITS-3:0], old_held[OPERAND_BITS-1-:2]};
        assign trial = {old_found, 2'b01};
      end else begin : dividing
        assign grown = {old_rest[BITS-2:0], 1'b0};
        assign trial = {1'b0, old_held};
      end

      always @(posedge clk) begin
        held  <= ROOT ? old_held << 2 : old_held;
        rest  <= difference[BITS] ? grown : difference[BITS-1:0];
        found <= {old_found[STEPS-2:0], !difference[BITS]};
      end
    end
  endgenerate

  assign out_valid = stepping[STEPS];
  assign result = stage[STAGES-1].found;
endmodule
