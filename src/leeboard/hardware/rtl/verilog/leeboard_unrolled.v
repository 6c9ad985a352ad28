// The handshakes of a layer whose logic is written out, in STAGES stages. The registers after stage
// s take `enable[s]`, and those after the last are here.
//
// With a QUEUE the stages never stall. With none, a stage holds its beat while all later ones are
// full, and `in_ready` follows `out_ready` within the cycle.
module leeboard_unrolled #(
    parameter integer WIDTH  = 8,
    parameter integer STAGES = 1,
    parameter integer QUEUE  = 0
) (
    input  wire              clk,
    input  wire              rst,
    input  wire              in_valid,
    output wire              in_ready,
    output wire [STAGES-1:0] enable,
    input  wire [ WIDTH-1:0] result,
    output wire [ WIDTH-1:0] out_data,
    output wire              out_valid,
    input  wire              out_ready,
    output wire              busy
);
  reg  [STAGES-1:0] full;
  wire [  STAGES:0] offered = {full, in_valid && in_ready};

  genvar s;
  generate
    if (QUEUE > 0) begin : queued
      wire unused = offered[STAGES];

      assign enable = offered[STAGES-1:0];
      always @(posedge clk) full <= rst ? {STAGES{1'b0}} : enable;

      leeboard_queue #(.WIDTH(WIDTH), .SLOTS(QUEUE)) queue (
          .clk(clk), .rst(rst), .room(in_ready), .reserve(enable[0]), .push(enable[STAGES-1]),
          .result(result), .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready),
          .busy(busy));
    end else begin : stalling
      reg  [ WIDTH-1:0] last;
      wire [STAGES-1:0] free;

      for (s = 0; s < STAGES; s = s + 1) begin : stage
        assign free[s] = out_ready || !(&full[STAGES-1:s]);
      end

      assign in_ready = free[0];
      assign enable = free;
      assign out_data = last;
      assign out_valid = offered[STAGES];
      assign busy = |(free & offered[STAGES-1:0]);

      always @(posedge clk) begin
        full <= rst ? {STAGES{1'b0}} : free & offered[STAGES-1:0] | ~free & full;
        if (free[STAGES-1]) last <= result;
      end
    end
  endgenerate
endmodule
